package pool

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/memcap/memcap/internal/size"
)

// Set creates or resizes a pool, and warns of limits that don't add up. While
// other changes are still locked out it calls apply, with the pool's chain and
// live runs, to carry the limit to cgroups and slices.
func Set(name string, limit int64, apply func([]Level, []Run)) (warnings []string, err error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if limit < size.Min || limit > maxBytes {
		return nil, fmt.Errorf("a pool's limit must be from %s to %s, not %d bytes", size.Format(size.Min), size.Format(maxBytes), limit)
	}
	err = change(func(s store, dir *os.File, defs definitions, l *ledger) error {
		i, exists := defs.search(name)
		if exists {
			defs[i].Limit = limit
		} else if err := defs.add(Level{name, limit}, l); err != nil {
			return err
		}
		if err := s.save(dir, defs); err != nil {
			return err
		}
		l.adopt(defs)
		l.ringAll()
		chain, err := defs.chain(name)
		if err != nil {
			return err
		}
		warnings = slices.Concat(defs.overcommitted(parentOf(name)), defs.overcommitted(name))
		apply(chain.levels(), l.runs(name))
		return nil
	})
	return warnings, err
}

// add gives a new pool a row of the ledger that no pool and no live run has.
func (defs *definitions) add(level Level, l *ledger) error {
	var used [nodes]bool
	for _, d := range *defs {
		used[d.node] = true
	}
	for _, e := range l.snapshot(nil) {
		for level := range e.route.depth() {
			used[e.route.at(level)] = true
		}
	}
	n := node(1 + slices.Index(used[1:maxPools+1], false))
	if n == 0 {
		return fmt.Errorf("%d pools are defined, which is the most there can be: remove one first", maxPools)
	}
	if !defs.insert(definition{level, n}) {
		return fmt.Errorf("pool %s needs its parent: %w", level.Name, defs.unknown(parentOf(level.Name)))
	}
	l.pools[n] = budget{}
	return nil
}

func (defs definitions) overcommitted(name string) []string {
	i, ok := defs.search(name)
	if !ok {
		return nil
	}
	var sum int64
	for _, d := range defs {
		if parentOf(d.Name) == name {
			sum += d.Limit
		}
	}
	if sum <= defs[i].Limit {
		return nil
	}
	return []string{fmt.Sprintf("the pools in %s add up to %s, more than its %s: when it runs out, a command may be ended for what a sibling pool uses",
		name, size.Format(sum), size.Format(defs[i].Limit))}
}

// Remove deletes a pool that holds no runs and no other pool. First it calls
// release, whose error keeps the pool; last says that no other will be left.
func Remove(name string, release func(last bool) error) error {
	if _, _, err := findChain(name); err != nil {
		return err
	}
	return change(func(s store, dir *os.File, defs definitions, l *ledger) error {
		i, ok := defs.search(name)
		if !ok {
			return defs.unknown(name)
		}
		if i+1 < len(defs) && Within(defs[i+1].Name, name) {
			return fmt.Errorf("pool %s holds pool %s: remove that first", name, defs[i+1].Name)
		}
		if runs := l.runs(name); len(runs) > 0 {
			return fmt.Errorf("pool %s is in use: wait for the runs that \"memcap ps %s\" lists, or end them with \"memcap kill\"", name, name)
		}
		if err := release(len(defs) == 1); err != nil {
			return err
		}
		n := defs[i].node
		if err := s.save(dir, slices.Delete(defs, i, i+1)); err != nil {
			return err
		}
		l.pools[n].limit.Store(0)
		l.ringAll()
		if len(defs) == 1 {
			_ = os.Remove(s.path(ledgerFile))
			_ = os.Remove(s.sharedLedger())
		}
		return nil
	})
}

func change(f func(s store, dir *os.File, defs definitions, l *ledger) error) error {
	s, err := findStore()
	if err != nil {
		return err
	}
	dir, err := s.lock()
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	defs, err := s.definitions()
	if err != nil {
		return err
	}
	return s.visit(func(l *ledger) error { return f(s, dir, defs, l) })
}

// visit calls f with a ledger that holds only live runs.
func (s store) visit(f func(*ledger) error) error {
	file, l, err := s.openLedger()
	if err != nil {
		return err
	}
	defer func() {
		l.unmap()
		_ = file.Close()
	}()
	return guard(func() error {
		l.sweep()
		l.wake()
		return f(l)
	})
}

func (l *ledger) ringAll() {
	for _, e := range l.snapshot(nil) {
		if e.state == waiting {
			l.slots[e.slot].ring()
		}
	}
}

// View returns the named pool and those inside it, or all pools, as a sorted
// tree, and their live runs, oldest first.
func View(name string) (pools []Status, runs []Run, err error) {
	s, defs, err := load()
	if err == nil && name != "" {
		_, err = defs.chain(name)
	}
	if err != nil || len(defs) == 0 {
		return nil, nil, err
	}
	err = s.visit(func(l *ledger) error {
		entries := l.snapshot(nil)
		for _, d := range defs {
			if Within(d.Name, name) {
				pools = append(pools, l.status(d, entries))
			}
		}
		runs = l.runs(name)
		return nil
	})
	return pools, runs, err
}

func (l *ledger) status(d definition, entries []entry) Status {
	st := Status{Level: d.Level, Verdicts: map[string]int64{}}
	for i, verdict := range verdicts {
		st.Verdicts[verdict] = l.pools[d.node].verdicts[i].Load()
	}
	level := strings.Count(d.Name, "/")
	for _, e := range entries {
		if e.route.at(level) != d.node {
			continue
		}
		switch e.state {
		case waiting:
			st.Waiting++
			continue
		case background:
			st.Background++
		default:
			st.Running++
		}
		if level >= e.inside {
			st.Use += e.use
			st.Reserved += e.reserve
		}
	}
	return st
}

func (l *ledger) runs(name string) []Run {
	entries := l.snapshot(nil)
	slices.SortFunc(entries, func(x, y entry) int { return cmp.Compare(x.ticket, y.ticket) })
	var runs []Run
	for _, e := range entries {
		s, lb := &l.slots[e.slot], &l.labels[e.slot]
		r := Run{
			ID: shown(lb.id[:]), Pool: shown(lb.pool[:]), Program: shown(lb.program[:]),
			State: [...]string{waiting: "waiting", running: "running", background: "background"}[min(e.state, background)],
			PID:   int(lb.pid.Load()), Limit: lb.limit, Reserve: e.reserve, Since: time.Unix(0, lb.since.Load()),
		}
		if r.PID != 0 {
			r.Backend, r.Cgroup = shown(lb.backend[:]), text(lb.cgroup[:])
		}
		if use := s.use.Load(); use >= 0 {
			r.Use = &use
		}
		// If the slot changed hands meanwhile, the label may be half of each.
		if s.state.Load() != free && s.ticket.Load() == e.ticket && Within(r.Pool, name) {
			runs = append(runs, r)
		}
	}
	return runs
}

func shown(field []byte) string { return printable(text(field), len(field)) }

// Cancel asks the run with the given ID to end, and waits until it has. Its own
// keeper does the killing, so no process is ever signalled by a stale number.
func Cancel(ctx context.Context, id string) error {
	unknown := fmt.Errorf("no run in a pool has the ID %.40q: \"memcap ps\" lists them", id)
	s, defs, err := load()
	if err != nil || len(defs) == 0 {
		return cmp.Or(err, unknown)
	}
	return s.visit(func(l *ledger) error {
		entries := l.snapshot(nil)
		i := slices.IndexFunc(entries, func(e entry) bool { return text(l.labels[e.slot].id[:]) == id })
		if i < 0 {
			return unknown
		}
		e, target := entries[i], &l.slots[entries[i].slot]
		l.labels[e.slot].cancel.Store(e.ticket)
		target.ring()
		for target.state.Load() != free && target.ticket.Load() == e.ticket {
			select {
			case <-ctx.Done():
				return fmt.Errorf("run %s has been told to end, and has not yet: %w", id, ctx.Err())
			case <-time.After(5 * time.Millisecond):
				l.patrol()
			}
		}
		return nil
	})
}
