package pool

import (
	"cmp"
	"slices"
)

// budgets is what the queue and the choice of a victim need to know of pools.
type budgets interface {
	limit(n node) int64
	// served says when a run last left the queue for n or a pool inside it, or
	// with own set, for n itself. Later is larger.
	served(n node, own bool) uint64
}

// admissible returns the slots of the waiting runs that may start now.
//
// It goes through the queue in order. A run that does not fit closes the
// innermost pool that lacks room to all behind it, so that small runs can't
// starve it, while runs bound for other pools pass.
func admissible(entries []entry, b budgets) []int {
	var queue []*entry
	var highest node
	for i := range entries {
		e := &entries[i]
		if e.state == waiting && !e.silent {
			queue = append(queue, e)
		}
		for level := range e.route.depth() {
			highest = max(highest, e.route.at(level))
		}
	}
	if len(queue) == 0 {
		return nil
	}
	pools := make([]struct {
		taken, unqueued int64
		closed          bool
	}, highest+1)
	take := func(e *entry) {
		for level := e.inside; level < e.route.depth(); level++ {
			p := &pools[e.route.at(level)]
			p.taken += max(e.reserve, e.use)
			if e.unqueued {
				p.unqueued += e.use
			}
		}
	}
	for i := range entries {
		if entries[i].state != waiting {
			take(&entries[i])
		}
	}

	var slots []int
	for _, e := range inTurn(queue, 0, b) {
		fits := true
		for level := e.route.depth() - 1; fits && level >= e.inside; level-- {
			n := e.route.at(level)
			p, spare := &pools[n], b.limit(n)-e.reserve
			fits = !p.closed && (e.reserve == 0 || p.taken <= spare)
			// If shells and background jobs alone leave no room, holding up the
			// rest of the queue would not make any.
			if !fits && p.unqueued <= spare {
				p.closed = true
			}
		}
		if fits {
			take(e)
			slots = append(slots, e.slot)
		}
	}
	return slots
}

// inTurn orders runs whose routes agree above level. Sibling pools take turns,
// the one served longest ago first, and their parent's own runs count as one
// more sibling. Within a pool the order is that of arrival.
func inTurn(queue []*entry, level int, b budgets) []*entry {
	if len(queue) == 1 {
		return queue
	}
	slices.SortFunc(queue, func(x, y *entry) int {
		return cmp.Or(cmp.Compare(x.route.at(level), y.route.at(level)), cmp.Compare(x.ticket, y.ticket))
	})
	type line struct {
		served uint64
		runs   []*entry
	}
	var lines []line
	for rest := queue; len(rest) > 0; {
		r, end := rest[0].route, 1
		for end < len(rest) && rest[end].route.at(level) == r.at(level) {
			end++
		}
		if level < r.depth() {
			lines = append(lines, line{b.served(r.at(level), false), inTurn(rest[:end], level+1, b)})
		} else {
			lines = append(lines, line{b.served(r.at(max(0, level-1)), true), rest[:end]})
		}
		rest = rest[end:]
	}
	slices.SortFunc(lines, func(x, y line) int {
		return cmp.Or(cmp.Compare(x.served, y.served), cmp.Compare(x.runs[0].ticket, y.runs[0].ticket))
	})
	order := make([]*entry, 0, len(queue))
	for round := 0; len(lines) > 0; round++ {
		for _, l := range lines {
			order = append(order, l.runs[round])
		}
		lines = slices.DeleteFunc(lines, func(l line) bool { return len(l.runs) == round+1 })
	}
	return order
}
