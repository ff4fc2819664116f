package pool

import (
	"math"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
)

// maxAncestors bounds a walk that pid reuse could lead in a circle.
const maxAncestors = 256

// An identity tells a process from every other since boot, in any container.
type identity struct {
	start atomic.Int64
	// pid is set last, and is zero if the process is not known.
	pid, namespace atomic.Uint32
}

// sign names the caller as its slot's keeper. A keeper adopts orphans, so it is
// an ancestor of all that the command starts.
func (l *ledger) sign() {
	if stat, err := new(proc.Reader).Stat(os.Getpid()); err == nil {
		k := &l.keepers[l.own]
		k.start.Store(stat.Start)
		k.namespace.Store(pidNamespace())
		k.pid.Store(uint32(os.Getpid()))
	}
}

func pidNamespace() uint32 {
	var stat unix.Stat_t
	_ = unix.Stat("/proc/self/ns/pid", &stat)
	return uint32(stat.Ino)
}

// enclosed counts the pools on r that a run around the caller is in too: one
// that outer names or, as the environment may have been cleared, one whose
// keeper is the caller's ancestor.
func (l *ledger) enclosed(r route, outer []string) (levels int) {
	entries := slices.DeleteFunc(l.snapshot(nil), func(e entry) bool { return e.state == waiting || r.shared(e.route) == 0 })
	oldest := int64(math.MaxInt64)
	for _, e := range entries {
		if len(outer) > 0 && slices.Contains(outer, text(l.labels[e.slot].id[:])) {
			levels = max(levels, r.shared(e.route))
		} else if k := &l.keepers[e.slot]; k.pid.Load() != 0 {
			oldest = min(oldest, k.start.Load())
		}
	}
	if oldest == math.MaxInt64 {
		return levels
	}
	var reader proc.Reader
	for pid, n := os.Getppid(), 0; pid > 0 && n < maxAncestors && levels < r.depth(); n++ {
		// Ancestors only get older, so as a rule the first ends the walk.
		stat, err := reader.Stat(pid)
		if err != nil || stat.Start < oldest {
			break
		}
		for _, e := range entries {
			if k := &l.keepers[e.slot]; k.pid.Load() == uint32(pid) && k.start.Load() == stat.Start && k.namespace.Load() == pidNamespace() {
				levels = max(levels, r.shared(e.route))
			}
		}
		pid = stat.Parent
	}
	return levels
}
