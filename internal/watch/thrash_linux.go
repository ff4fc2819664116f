package watch

import (
	"bytes"
	"time"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/proc"
)

const (
	thrashWindow = 500 * time.Millisecond
	// thrashFor is how long a command must be stalled before it is ended.
	thrashFor = 3 * time.Second
	// diskRead is what a major fault is taken to cost where nothing measures it.
	diskRead = 2 * time.Millisecond
	// A scan takes a few major faults too, when its own code is evicted: up to 20
	// a second, and one in twenty of its faults, with hundreds of refaults for
	// each. Random access has 30 refaults for each, and half its faults are major.
	leastPerSecond   = 25
	faultsPerMajor   = 10
	refaultsPerMajor = 256
)

// Thrash tells when a cgroup is stalled at its limit. The kernel kills only
// when it can reclaim nothing, and a few pages of cache can be evicted and read
// again for ever.
type Thrash struct {
	dir   string
	limit int64

	checked time.Time
	// last is the previous reading; its time is zero if the cgroup had room.
	last strain
	// stalled rises with each stalled window and falls with each other one.
	stalled time.Duration
}

// strain is one reading of a cgroup that is at its limit.
type strain struct {
	at time.Time
	// cache is what the kernel can still reclaim.
	cache int64
	// The counters only rise.
	refaults, faults, majorFaults int64
	// pressure is time stalled on memory, and io on the disk. A refault counts
	// as pressure only if the kernel had thought the page worth keeping.
	pressure, io time.Duration
	user, system time.Duration
}

// NewThrash returns a detector for the cgroup v2 directory with this memory.max.
func NewThrash(cgroupDir string, limit int64) *Thrash {
	return &Thrash{dir: cgroupDir, limit: limit, checked: time.Now()}
}

// Stalled reports whether the cgroup has been thrashing for seconds. It may be
// called at any rate. After it reports true it starts afresh.
func (t *Thrash) Stalled() bool {
	now := time.Now()
	if t.limit <= 0 || now.Sub(t.checked) < thrashWindow {
		return false
	}
	t.checked = now
	return t.step(t.read(now))
}

func (t *Thrash) step(s strain) bool {
	last := t.last
	t.last = s
	if s.at.IsZero() || last.at.IsZero() {
		t.stalled = max(t.stalled-2*thrashWindow, 0)
		return false
	}
	// However late this reading is, it is only one.
	window := min(s.at.Sub(last.at), 2*thrashWindow)
	if !thrashing(last, s, t.limit) {
		t.stalled = max(t.stalled-2*window, 0)
		return false
	}
	if t.stalled += window; t.stalled < thrashFor {
		return false
	}
	t.stalled = 0
	return true
}

// thrashing judges the time between two readings. Streaming a file also fills
// the cgroup and causes pressure, and reading it twice also refaults, but
// readahead does nearly all of that, and its major faults are few.
func thrashing(a, b strain, limit int64) bool {
	elapsed := b.at.Sub(a.at)
	refaults, major := b.refaults-a.refaults, b.majorFaults-a.majorFaults
	if b.cache >= limit/4 || float64(min(refaults, major)) < leastPerSecond*elapsed.Seconds() ||
		b.faults-a.faults > faultsPerMajor*major || refaults > refaultsPerMajor*major {
		return false
	}
	// On a slow disk the time goes in waiting, and on a fast one in the kernel.
	pressure := b.pressure - a.pressure
	lost := max(pressure, b.io-a.io) + b.system - a.system
	return pressure >= elapsed/2 || lost >= elapsed/3 && lost >= 2*(b.user-a.user)
}

func (t *Thrash) read(now time.Time) strain {
	if current, _ := cgroupfs.Int(t.dir, "memory.current"); current < t.limit-t.limit/8 {
		return strain{}
	}
	stat, err := cgroupfs.Read(t.dir, "memory.stat")
	if err != nil {
		return strain{}
	}
	field := func(key string) int64 {
		n, _ := cgroupfs.Field(stat, key)
		return n
	}
	s := strain{
		at:    now,
		cache: field("active_file") + field("inactive_file"),
		// Linux 5.9 split the counter. Swapping that was asked for is not judged.
		refaults:    field("workingset_refault") + field("workingset_refault_file"),
		faults:      field("pgfault"),
		majorFaults: field("pgmajfault"),
	}
	var measured bool
	if s.pressure, measured = t.stallTime("memory.pressure"); measured {
		s.io, _ = t.stallTime("io.pressure")
	} else {
		s.io = time.Duration(s.majorFaults) * diskRead
	}
	cpu, _ := cgroupfs.Read(t.dir, "cpu.stat")
	user, _ := cgroupfs.Field(cpu, "user_usec")
	system, _ := cgroupfs.Field(cpu, "system_usec")
	s.user, s.system = time.Duration(user)*time.Microsecond, time.Duration(system)*time.Microsecond
	return s
}

// stallTime reads how long some task has been stalled. Kernels can be built or
// booted without these files.
func (t *Thrash) stallTime(file string) (time.Duration, bool) {
	data, _ := cgroupfs.Read(t.dir, file)
	_, total, ok := bytes.Cut(data, []byte("total="))
	micros, _ := proc.Number(total)
	return time.Duration(micros) * time.Microsecond, ok
}
