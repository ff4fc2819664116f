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
	refaults, majorFaults int64
	// waited is the time that tasks were held up by memory, or negative if the
	// kernel does not track pressure. worked is their time in user mode.
	waited, worked time.Duration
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
// the cgroup, and reading it twice also refaults, but it leaves the cache most
// of the limit, or at least does not stop on one major fault after another.
func thrashing(a, b strain, limit int64) bool {
	elapsed := b.at.Sub(a.at)
	perSecond := func(n int64) float64 { return float64(n) / elapsed.Seconds() }
	squeezed := b.cache < limit/4
	rereading := perSecond(b.refaults-a.refaults) >= 100 && perSecond(b.majorFaults-a.majorFaults) >= 10
	held := b.waited >= 0 && b.waited-a.waited >= elapsed/2
	return squeezed && rereading && (held || b.worked-a.worked < elapsed/4)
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
		majorFaults: field("pgmajfault"),
		waited:      -1,
	}
	pressure, _ := cgroupfs.Read(t.dir, "memory.pressure")
	if _, total, ok := bytes.Cut(pressure, []byte("total=")); ok {
		micros, _ := proc.Number(total)
		s.waited = time.Duration(micros) * time.Microsecond
	}
	cpu, _ := cgroupfs.Read(t.dir, "cpu.stat")
	micros, _ := cgroupfs.Field(cpu, "user_usec")
	s.worked = time.Duration(micros) * time.Microsecond
	return s
}
