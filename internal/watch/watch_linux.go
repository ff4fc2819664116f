package watch

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/enclosing"
	"github.com/memcap/memcap/internal/proc"
)

// recently is how long an exited process may still be named as the kernel's victim.
const recently = 2 * time.Second

// Config says what to watch, and against which limits.
type Config struct {
	// Root is the subreaper whose descendants are watched. It is not counted.
	Root int
	// Limit is the tree's ceiling, or 0 for none. Swap is how much more may be
	// in swap; negative means any amount.
	Limit, Swap int64
	// AddressSpace is the RLIMIT_AS of each process, or 0. It only sets the pace.
	AddressSpace int64
	// Enforce makes a tree over Limit a breach. Without it the watch only measures.
	Enforce bool
	// Headroom makes it a breach to grow into the last of the enclosing limit.
	Headroom bool
}

// Breach is a reason to end the tree, or its largest process.
type Breach int

// The breaches.
const (
	None  Breach = iota
	Limit        // the tree holds more than Config.Limit
	Outer        // the tree is about to fill the cgroup around it
)

// Process is a process of the tree, as it was sampled.
type Process struct {
	PID   int
	Name  string
	Bytes int64

	start int64
}

// Reading is the outcome of one sample.
type Reading struct {
	// Use is the memory that can't be reclaimed, with each page counted once.
	Use int64
	// Next is the time until the next sample is due.
	Next   time.Duration
	Breach Breach
	// Largest has PID 0 if the tree is empty.
	Largest Process
}

// Watch follows one tree. It is not safe for concurrent use.
type Watch struct {
	cfg      Config
	tree     tree
	pace     pace
	headroom *headroom
	audit    audit
	due      time.Time // of the next sample, had this one taken no time

	peak, peakSpace int64
	largest         Process
	// fallen is the largest process to have exited recently.
	fallen   Process
	fallenAt time.Time
}

// New returns a watch. It reads nothing until the first sample.
func New(cfg Config) *Watch {
	w := &Watch{cfg: cfg}
	w.tree = tree{root: cfg.Root, countSwap: cfg.Swap >= 0, lastPID: -1, onExit: w.exited}
	return w
}

func (w *Watch) open() {
	w.tree.open()
	if !w.cfg.Headroom {
		return
	}
	if outer := enclosing.Find(); outer.Limit > 0 {
		w.headroom = &headroom{limit: outer.Limit, read: outer.Room}
	}
}

// Close releases the watch's descriptors. Its figures can still be read.
func (w *Watch) Close() { w.tree.close() }

// Sample measures the tree.
func (w *Watch) Sample() Reading {
	if w.tree.members == nil {
		w.open()
	}
	now, before := time.Now(), processorTime()
	if w.headroom != nil && !w.due.IsZero() {
		w.headroom.late(now.Sub(w.due))
	}
	w.tree.update(now)
	s := w.tree.tally(w.audit.shmem, w.cfg.Swap)
	due := w.auditDue(now, s)
	cost := processorTime() - before
	if due {
		w.runAudit(s)
		s = w.tree.tally(w.audit.shmem, w.cfg.Swap)
	}
	w.pace.note(now, s.use, cost)

	r := Reading{Use: s.use}
	if s.largest != nil {
		r.Largest = s.largest.process(s.largest.size())
	}
	w.record(r)
	var gap int64
	r.Breach, gap = w.judge(now, s)
	r.Next = w.pace.next(gap, len(w.tree.members))
	if !w.cfg.Enforce && w.headroom == nil {
		r.Next = max(r.Next, 2*minPause)
	}
	w.due = now.Add(r.Next)
	return r
}

func (w *Watch) enforcing() bool { return w.cfg.Enforce && w.cfg.Limit > 0 }

// judge returns the breach, if any, and the distance to the nearest limit.
func (w *Watch) judge(now time.Time, s tally) (Breach, int64) {
	gap := int64(math.MaxInt64)
	if w.cfg.Limit > 0 {
		gap = w.cfg.Limit - s.use
	}
	if w.enforcing() && gap < 0 {
		return Limit, 0
	}
	if w.cfg.AddressSpace > 0 {
		gap = min(gap, w.cfg.AddressSpace-s.space)
	}
	if w.headroom != nil {
		end, room := w.headroom.check(now, s.use, w.pace.speed)
		if end && !s.dying {
			return Outer, 0
		}
		gap = min(gap, room)
	}
	return None, gap
}

func (w *Watch) record(r Reading) {
	w.peak = max(w.peak, r.Use)
	if r.Largest.Bytes > w.largest.Bytes {
		w.largest = r.Largest
	}
	for _, m := range w.tree.members {
		if !m.doomed {
			w.peakSpace = max(w.peakSpace, m.peakSpace, m.space())
		}
	}
}

func (w *Watch) exited(m *member) {
	if !m.doomed && (m.peak > w.fallen.Bytes || time.Since(w.fallenAt) > recently) {
		w.fallen, w.fallenAt = m.process(m.peak), time.Now()
	}
}

// Kill sends SIGKILL to p, unless it has exited. Its memory no longer counts,
// so the time that it takes to die costs no second process its life.
func (w *Watch) Kill(p Process) {
	m := w.tree.members[p.PID]
	if m == nil || m.stat.Start != p.start {
		return
	}
	m.doomed = true
	if err := proc.Signal(p.PID, p.start, unix.SIGKILL); err != nil {
		w.tree.failed(fmt.Errorf("kill process %d: %w", p.PID, err))
	}
}

// Err returns the first failure that kept the watch from reading or killing a
// process. The ceiling may not have held for that process.
func (w *Watch) Err() error {
	if w.tree.err == nil {
		return nil
	}
	return fmt.Errorf("the tree watch did not cover every process: %w", w.tree.err)
}

// Peak returns the highest use sampled, or 0 if no process was seen.
func (w *Watch) Peak() int64 { return w.peak }

// PeakAddressSpace returns the largest address space that one process has had.
func (w *Watch) PeakAddressSpace() int64 { return w.peakSpace }

// Largest returns the largest process seen.
func (w *Watch) Largest() (Process, bool) { return w.largest, w.largest.PID != 0 }

// Gone returns the likely victim of an OOM kill by the kernel: the largest
// process that has just died or is dying, unless a far larger one lives on.
func (w *Watch) Gone() (Process, bool) {
	var victim Process
	if time.Since(w.fallenAt) <= recently {
		victim = w.fallen
	}
	var survivor int64
	for _, m := range w.tree.members {
		if m.doomed || m.peak <= victim.Bytes {
			continue
		}
		stat, err := w.tree.Stat(m.pid)
		if proc.Vanished(err) || err == nil && (stat.Start != m.stat.Start || stat.Dying()) {
			victim = m.process(m.peak)
		} else {
			survivor = max(survivor, m.size())
		}
	}
	// The victim went on growing after it was last sampled.
	if victim.PID == 0 || victim.Bytes < survivor/2 {
		return Process{}, false
	}
	return victim, true
}

// Reset forgets the peaks and the dead, so that a shell's next command is not
// judged by the last one.
func (w *Watch) Reset() {
	w.peak, w.peakSpace = 0, 0
	w.largest = Process{}
	w.tree.each(w.tree.readStat)
	for _, m := range w.tree.members {
		m.doomed = m.doomed || m.stat.Dying()
		m.peak = m.size()
	}
	w.fallen = Process{}
}
