package watch

import (
	"math"
	"time"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/proc"
)

// vforkFaults is more page faults than a child takes between vfork and exec.
const vforkFaults = 256

// audit is the record of the last exact measurement.
type audit struct {
	// at is when one was last made, or found needless.
	at   time.Time
	cost time.Duration
	// shmem is the tree's shared memory.
	shmem int64
	// lazyFreed is the machine's count of pages given up with MADV_FREE before
	// the audit, if counted is set.
	lazyFreed int64
	counted   bool
	// ahead is set once the tree has been audited on its way to the limit.
	ahead bool
}

// auditDue reports whether the cheap figures leave too much open.
func (w *Watch) auditDue(now time.Time, s tally) bool {
	if w.enforcing() {
		switch limit := w.cfg.Limit; {
		case s.use > limit:
			// Nothing is killed on an estimate, but the tree grows on during an
			// audit, so one is spared if it could not change the outcome.
			return s.least <= limit || s.lazy > 0 || w.lazyFreedSinceAudit()
		case s.use > limit/3*2 && !w.audit.ahead:
			w.audit.ahead = true
			return true
		case s.use < limit/2:
			w.audit.ahead = false
		}
	}
	// How much the tree may hold unseen before it meets a limit.
	gap := int64(math.MaxInt64)
	if w.enforcing() {
		gap = w.cfg.Limit - s.use
	}
	if w.headroom != nil && !w.headroom.readAt.IsZero() {
		gap = min(gap, w.headroom.room-minMargin)
	}
	var wait time.Duration
	switch unseen := s.most - s.use; {
	case unseen > max(gap, mib):
		wait = max(min(w.pace.reach(gap), maxPause), 3*w.audit.cost)
		if s.lazy > 0 && !w.tree.stirred {
			wait = max(wait, 40*w.audit.cost)
		}
	case s.most-s.least > max(4*mib, s.use/16):
		wait = max(maxPause, 200*w.audit.cost) // only the peak is at stake
	default:
		return false
	}
	if now.Sub(w.audit.at) < wait {
		return false
	}
	// Pages given up with MADV_FREE are taken back without a trace.
	if w.tree.stirred || s.lazy > 0 {
		return true
	}
	// Copy-on-write changes no size, but it does fault.
	w.audit.at = now
	w.tree.each(w.tree.readStat)
	return w.tree.stirred
}

func (w *Watch) runAudit(s tally) {
	before := processorTime()
	w.audit.lazyFreed, w.audit.counted = w.lazyFreed()
	w.audit.shmem = w.tree.audit()
	// The cost delays the next audit, so a stalled CPU must not inflate it.
	plausible := time.Duration(s.most/mib+4*int64(len(w.tree.members))) * 50 * time.Microsecond
	w.audit.at, w.audit.cost = time.Now(), min(processorTime()-before, plausible)
}

func (w *Watch) lazyFreed() (int64, bool) {
	vmstat, _ := w.tree.File("/proc/vmstat")
	return cgroupfs.Field(vmstat, "pglazyfree")
}

func (w *Watch) lazyFreedSinceAudit() bool {
	n, ok := w.lazyFreed()
	return !ok || !w.audit.counted || n != w.audit.lazyFreed
}

// audit has the kernel walk each member's page tables, which divides every
// shared page among its users. That takes milliseconds for each gigabyte. It
// returns the tree's shared memory.
func (t *tree) audit() (shmem int64) {
	shares := make(map[*member]int64)
	t.each(func(m *member) error {
		if !m.doomed {
			shares[m] = t.auditMember(m)
		}
		return nil
	})
	// A process that let go of pages meanwhile left them to those audited after
	// it, so its own figure must not stand.
	t.each(t.refresh)
	for _, m := range t.members {
		shmem += min(shares[m], m.shmem)
	}
	t.stirred = false
	return shmem
}

func (t *tree) auditMember(m *member) (shmem int64) {
	if t.inParentsMemory(m) {
		m.borrowed = m.anon
		return 0
	}
	rollup, _ := t.File(m.dir + "/smaps_rollup")
	anon, ok := proc.Bytes(rollup, "Anonymous:")
	if !ok {
		// Setuid and undumpable processes refuse. Each page that a forked one
		// has copied cost it a fault.
		m.borrowed = min(m.borrowed, max(m.anon-m.stat.Faults*pageSize(), 0))
		return 0
	}
	share, ok := proc.Bytes(rollup, "Pss_Anon:")
	shmem, _ = proc.Bytes(rollup, "Pss_Shmem:")
	if !ok {
		// Before Linux 5.3 there is only the sum, with mapped files in it.
		sum, _ := proc.Bytes(rollup, "Pss:")
		share = min(sum, anon)
		shmem = sum - share
	}
	m.borrowed = anon - share
	if t.countSwap {
		swapShare, _ := proc.Bytes(rollup, "SwapPss:")
		m.borrowed += max(m.swapped-swapShare, 0)
	}
	m.lazy, _ = proc.Bytes(rollup, "LazyFree:")
	m.borrowed, m.lazy = min(m.borrowed, m.anon), min(m.lazy, m.anon)
	return shmem
}

// inParentsMemory reports whether m is a child of vfork or posix_spawn, whose
// files describe its parent's memory a second time. kcmp would say so, but
// containers deny it. The parent's other threads may be allocating, so it is
// read before and after the child.
func (t *tree) inParentsMemory(m *member) bool {
	parent := t.members[m.stat.Parent]
	if parent == nil || !m.stat.Forked() || m.stat.Faults > vforkFaults {
		return false
	}
	before, _ := t.readStatm(parent)
	child, _ := t.readStatm(m)
	after, _ := t.readStatm(parent)
	between := func(a, x, b int64) bool { return min(a, b) <= x && x <= max(a, b) }
	return between(before.size, child.size, after.size) &&
		between(before.resident, child.resident, after.resident) &&
		between(before.shared, child.shared, after.shared)
}
