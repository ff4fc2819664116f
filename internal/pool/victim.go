package pool

import "math"

// pressure is how one run sees its pools.
type pressure struct {
	// room is what is left in the fullest pool that the ledger has to enforce,
	// negative if it is overdrawn.
	room int64
	// peers counts that pool's runs, and first says that this one would be the
	// first of them to go.
	peers int
	first bool
}

// assess measures the pools of me. Unless enforce is set, it passes over those
// whose runs are all in one cgroup, where the kernel holds the sum.
func assess(entries []entry, me *entry, b budgets, enforce bool) pressure {
	worst := pressure{room: math.MaxInt64}
	for level := me.inside; level < me.route.depth(); level++ {
		if !enforce && kernelHolds(entries, me, level) {
			continue
		}
		p := pressure{room: b.limit(me.route.at(level)), first: true}
		for i := range entries {
			if e := &entries[i]; e.state != waiting && e.countsIn(me.route, level) {
				p.room -= e.use
				p.peers++
				p.first = p.first && !goesBefore(e, me)
			}
		}
		if p.room < worst.room {
			worst = p
		}
	}
	return worst
}

func kernelHolds(entries []entry, me *entry, level int) bool {
	for i := range entries {
		if e := &entries[i]; e.use > 0 && e.countsIn(me.route, level) && e.holder != me.holder {
			return false
		}
	}
	return me.holder != 0
}

// goesBefore ranks victims: the run furthest over its reservation goes first,
// and of equals the younger. A silent keeper would not end its run.
func goesBefore(e, me *entry) bool {
	over, mine := e.use-e.reserve, me.use-me.reserve
	return !e.silent && (over > mine || over == mine && e.ticket > me.ticket)
}

// condemned returns the innermost level at which me has to go: where the pool
// would be overdrawn even without the runs that go first. Every keeper asks
// this of its own run alone, so none signals another's processes.
func condemned(entries []entry, me *entry, b budgets, enforce bool) (level int, found bool) {
	if me.use == 0 {
		return 0, false
	}
	for level = me.route.depth() - 1; level >= me.inside; level-- {
		if !enforce && kernelHolds(entries, me, level) {
			continue
		}
		var staying []*entry
		for i := range entries {
			if e := &entries[i]; e.countsIn(me.route, level) && !e.ending && !goesBefore(e, me) {
				staying = append(staying, e)
			}
		}
		if demand(staying, level+1, b) > b.limit(me.route.at(level)) {
			return level, true
		}
	}
	return 0, false
}

// demand adds up runs whose routes agree above level. A pool counts for no more
// than its limit: the excess is for its own runs to answer for, not a sibling's.
func demand(runs []*entry, level int, b budgets) int64 {
	var sum int64
	inner := map[node][]*entry{}
	for _, e := range runs {
		if level < e.route.depth() {
			inner[e.route.at(level)] = append(inner[e.route.at(level)], e)
		} else {
			sum += e.use
		}
	}
	for n, runs := range inner {
		sum += min(b.limit(n), demand(runs, level+1, b))
	}
	return sum
}
