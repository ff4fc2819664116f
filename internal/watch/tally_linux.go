package watch

// tally is the tree's memory as the cheap counters give it. They count a
// shared page in every process that maps it, so they only bound the truth.
type tally struct {
	// use is the best estimate, and exact just after an audit.
	use int64
	// least counts only what is surely distinct, and most every process in full.
	least, most int64
	// lazy is what the last audit found given up with MADV_FREE.
	lazy int64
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
	s.use = max(own, least) + max(min(shmem, allShmem), mostShmem)
	free := min(swapped, max(swap, 0))
	s.least, s.use, s.most = least+mostShmem-free, max(s.use-free, 0), s.most-free
	return s
}
