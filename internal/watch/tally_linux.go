package watch

import (
	"github.com/memcap/memcap/internal/proc"
)

// vforkFaults is more page faults than a child takes between vfork and exec.
const vforkFaults = 256

// tally is the tree's memory as the cheap counters give it. They count a
// shared page in every process that maps it, so they only bound the truth.
type tally struct {
	// use is the best estimate, and exact just after an audit.
	use int64
	// most counts every process in full.
	most int64
	// doubt is the part of most that may be counted twice.
	doubt int64
	lazy  int64
	// space is the largest address space.
	space   int64
	largest *member
	// dying is set while a killed process has yet to give up its memory.
	dying bool
}

// tally adds up the members. shmem is the shared memory that the last audit
// found, and swap how much may be swapped out without counting.
func (t *tree) tally(shmem, swap int64) tally {
	var s tally
	var own, execed, allShmem, mostShmem, mostAnon, swapped int64
	for _, m := range t.members {
		if m.doomed {
			s.dying = true
			continue
		}
		anon := m.anon - m.lazy
		own += max(anon-m.borrowed, 0)
		if !m.stat.Forked() {
			execed += anon // no two of these have an anonymous page in common
		}
		allShmem += m.shmem
		mostShmem, mostAnon = max(mostShmem, m.shmem), max(mostAnon, anon)
		swapped += m.swapped
		s.most += m.anon + m.shmem
		s.lazy += m.lazy
		s.space = max(s.space, m.space())
		if s.largest == nil || m.size() > s.largest.size() {
			s.largest = m
		}
	}
	least := max(execed, mostAnon)
	s.doubt = s.most - s.lazy - least - mostShmem
	s.use = max(own, least) + max(min(shmem, allShmem), mostShmem)
	free := min(swapped, max(swap, 0))
	s.use, s.most = max(s.use-free, 0), s.most-free
	return s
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
