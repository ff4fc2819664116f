package keeper

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/pool"
	"github.com/memcap/memcap/internal/watch"
)

const (
	// firstSample is soon enough that no process can have outgrown the smallest
	// ceiling by much, and late enough to spare the shortest commands.
	firstSample = time.Millisecond
	// shellDeathWindow ties a shell's SIGKILL to the incident just before it.
	shellDeathWindow = time.Second
	maxVictims       = 16
)

// meter is what the keeper measures memory with.
type meter struct {
	watch  *watch.Watch
	thrash *watch.Thrash
	// events is memory.events, open to be polled, or negative.
	events int
	// seen holds the counters as last read, and forgotten and poolBase as they
	// were after a session's last incident.
	seen, forgotten cgroupfs.Counts
	pools           []pool.Place
	poolBase        []int64

	lastIncident   Evidence
	lastIncidentAt time.Time
}

func newWatch(plan *Plan) *watch.Watch {
	return watch.New(watch.Config{
		Root: unix.Getpid(), Limit: plan.Limit, Swap: plan.Swap, AddressSpace: plan.AddressSpace,
		Enforce: plan.Enforce, Headroom: plan.Headroom,
	})
}

func (m *meter) open(plan *Plan) {
	m.events = -1
	m.watch = newWatch(plan)
	if plan.Headroom {
		// The first sample is the slowest, and a crowd of commands that began
		// during it could fill the container.
		m.watch.Sample()
	}
	if plan.Cgroup == "" {
		return
	}
	if fd, err := unix.Open(plan.Cgroup+"/memory.events", unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
		m.events = fd
	}
	if plan.Thrash {
		m.thrash = watch.NewThrash(plan.Cgroup, plan.Limit)
	}
	m.pools = pool.Places(plan.Cgroup)
	m.markPools()
}

func (m *meter) markPools() {
	m.poolBase = m.poolBase[:0]
	for _, p := range m.pools {
		m.poolBase = append(m.poolBase, cgroupfs.LocalOOM(p.Dir))
	}
}

// sample measures the tree, acts on what it finds, and says when to look again.
func (k *keeper) sample() time.Duration {
	k.checkCounters() // first, while the watch still remembers the victim
	r := k.meter.watch.Sample()
	switch {
	case r.Breach == watch.Limit:
		k.strike(ForLimit, r.Largest)
	case r.Breach == watch.Outer:
		k.strike(ForOuter, r.Largest)
	case k.meter.thrash != nil && k.meter.thrash.Stalled():
		k.strike(ForThrashing, r.Largest)
	case k.slot != nil:
		order := k.slot.Publish(r.Use, k.plan.Cgroup == "")
		if order.Cancel {
			k.cancel()
		} else if order.End {
			k.end.Pool, k.end.PoolLimit = order.Pool, order.Limit
			k.strike(ForPool, r.Largest)
		}
		return min(r.Next, order.Next)
	}
	return r.Next
}

// strike is the keeper's own kill for memory.
func (k *keeper) strike(why Reason, largest watch.Process) {
	k.blame(why)
	k.addVictim(largest)
	if k.plan.KillTree {
		k.end.TreeKilled = !k.end.Exited
		k.signal(unix.SIGKILL, false)
	}
	k.meter.watch.Kill(largest)
	if k.plan.KillTree {
		k.killTree()
	} else {
		k.afterKill()
	}
}

// checkCounters notices the kernel's kills.
func (k *keeper) checkCounters() {
	m := &k.meter
	if m.events < 0 {
		return
	}
	var buf [256]byte
	n, err := unix.Pread(m.events, buf[:], 0) // which also rearms the poll
	if err != nil {
		k.loseCgroup()
		return
	}
	if kills, _ := cgroupfs.Field(buf[:n], "oom_kill"); kills <= m.seen.Kills {
		return
	}
	k.readCounters()
	if victim, ok := m.watch.Gone(); ok {
		k.addVictim(victim)
	}
	if !k.plan.KillTree {
		k.afterKill()
	}
}

// loseCgroup carries on after someone has removed the cgroup, having killed its
// processes or moved them out from under the ceiling.
func (k *keeper) loseCgroup() {
	m := &k.meter
	_ = unix.Close(m.events)
	m.events, m.thrash = -1, nil
	k.end.Counted = true // each change was read as it came
	k.end.Warnings = append(k.end.Warnings, "the run's cgroup was removed by someone else; from then on the tree watch held the ceiling")
	k.plan.Cgroup, k.plan.Enforce = "", k.plan.Limit > 0
	m.watch.Close()
	m.watch = newWatch(&k.plan)
}

func (k *keeper) afterKill() {
	if k.plan.StopRest {
		k.terminate(k.plan.KillAfter)
		return
	}
	if !k.plan.Session || k.reported || !k.killAt.IsZero() {
		return
	}
	m := &k.meter
	k.readEvidence()
	k.tell(&Note{Kind: Incident, Evidence: k.end.Evidence})
	m.lastIncident, m.lastIncidentAt, m.forgotten = k.end.Evidence, time.Now(), m.seen
	m.markPools()
	k.end.Evidence = Evidence{}
	m.watch.Reset()
}

func (k *keeper) blame(why Reason) {
	if k.end.Killed == "" {
		k.end.Killed = why
	}
}

func (k *keeper) addVictim(p watch.Process) {
	if v := k.end.Victims; p.PID != 0 && len(v) < maxVictims && (len(v) == 0 || v[len(v)-1].PID != p.PID) {
		k.end.Victims = append(v, Process{p.PID, p.Name, p.Bytes})
	}
}

func (k *keeper) readCounters() {
	m, e := &k.meter, &k.end.Evidence
	now, ok := cgroupfs.ReadCounts(k.plan.Cgroup)
	if !ok {
		return
	}
	m.seen, e.Counted = now, true
	e.Counts = cgroupfs.Counts{
		LocalOOM: now.LocalOOM - m.forgotten.LocalOOM, OOM: now.OOM - m.forgotten.OOM,
		Kills: now.Kills - m.forgotten.Kills, OOMDKills: now.OOMDKills - m.forgotten.OOMDKills,
	}
	if e.Counts.Kills == 0 {
		return
	}
	for i, p := range m.pools {
		if rise := cgroupfs.LocalOOM(p.Dir) - m.poolBase[i]; rise > 0 {
			e.PoolOOM, e.Pool = rise, p.Name
			e.PoolLimit, _ = cgroupfs.Int(p.Dir, "memory.max")
		}
	}
}

func (k *keeper) readEvidence() {
	w, e := k.meter.watch, &k.end.Evidence
	e.Peak, e.PeakAddressSpace = w.Peak(), w.PeakAddressSpace()
	if p, ok := w.Largest(); ok {
		e.Largest = Process{p.PID, p.Name, p.Bytes}
	}
	if k.plan.Cgroup == "" {
		return
	}
	k.readCounters()
	if peak, ok := cgroupfs.Int(k.plan.Cgroup, "memory.peak"); ok {
		e.Peak, e.PeakFromCgroup = peak, true
	}
}

// gather completes the Ended note, while the cgroup is still there.
func (k *keeper) gather() {
	k.checkCounters()
	k.readEvidence()
	m, end := &k.meter, &k.end
	if end.Status.Signaled() && end.Status.Signal() == unix.SIGKILL && end.Killed == "" &&
		time.Since(m.lastIncidentAt) < shellDeathWindow && m.killedShell(k.pid) {
		end.Evidence, end.Repeated = m.lastIncident, true
	}
	if err := m.watch.Err(); err != nil && k.plan.Enforce {
		end.Warnings = append(end.Warnings, "the ceiling may not have held: "+err.Error())
	}
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage)
	end.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// killedShell reports whether the last incident's victim may be the shell.
func (m *meter) killedShell(pid int) bool {
	victims := m.lastIncident.Victims
	return len(victims) == 0 || victims[0].PID == pid
}
