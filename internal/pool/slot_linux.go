package pool

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// growth is the rate, in bytes a millisecond, at which a pool is taken to be
	// able to fill.
	growth = 8 << 20
	// The time between samples stays within these.
	shortestGap, idleGap = time.Millisecond, 100 * time.Millisecond
	// A run counts as growing for lively after a significant rise.
	lively      = 250 * time.Millisecond
	significant = 512 << 10
	// grace is the time that a kill gets to free memory before the next one.
	grace = 100 * time.Millisecond
)

// A Slot is a run's place in a pool, as its keeper holds it. It starts no
// goroutine and never blocks.
type Slot struct {
	ledger  *ledger
	entries []entry
	// mark is the use at the last significant change, and grew the time of the
	// last such rise.
	mark int64
	grew time.Time
	// ended is the time of the last order to end, while that is being obeyed.
	ended time.Time
}

// Attach takes over what [Ticket.Handle] returned, and sets close-on-exec on fd.
// Runs that the caller's descendants start from then on are nested in this one.
func Attach(fd, slot int) (*Slot, error) {
	if slot < 0 || slot >= maxRuns {
		return nil, fmt.Errorf("the pools' ledger has no slot %d", slot)
	}
	unix.CloseOnExec(fd)
	l, err := mapLedger(fd)
	if err != nil {
		return nil, fmt.Errorf("the pools' ledger: %w", err)
	}
	l.own = slot
	s := &Slot{ledger: l, grew: time.Now()}
	s.do((*ledger).sign)
	return s, nil
}

// Publish shares the tree's use, which must leave out reclaimable page cache.
// Enforce is false where the run is in a pool's cgroup or slice. It may be told
// to end even so, if other runs of the pool are not in that cgroup.
func (s *Slot) Publish(use int64, enforce bool) Order {
	order := Order{Next: idleGap}
	s.do(func(l *ledger) {
		own := &l.slots[l.own]
		own.use.Store(max(0, use))
		own.seen.Store(now())
		order.Cancel = l.canceled()
		l.patrol()

		if use > s.mark+significant {
			s.mark, s.grew = use, time.Now()
		} else if use < s.mark-significant {
			s.mark = use
			l.wake()
		}
		me := s.look()
		if me == nil {
			return
		}
		p := assess(s.entries, me, l, enforce)
		order.Next = s.gap(p)
		// A run that outlives the kill must count again, whether or not that was
		// enough: the next to go may be another.
		if me.ending && (p.room >= 0 || time.Since(s.ended) >= grace) {
			own.ending.Store(0)
			s.ended = time.Time{}
		}
		if p.room < 0 && time.Since(s.ended) >= grace {
			s.judge(&order, enforce)
		}
	})
	return order
}

// look copies the table and returns this run's entry.
func (s *Slot) look() *entry {
	s.entries = s.ledger.snapshot(s.entries)
	for i := range s.entries {
		if e := &s.entries[i]; e.slot == s.ledger.own {
			return e
		}
	}
	return nil
}

// gap is the time in which the pool could fill. Runs that are neither growing
// nor next to go share a thousand samples a second, however full the pool is.
func (s *Slot) gap(p pressure) time.Duration {
	floor := shortestGap
	if !p.first && time.Since(s.grew) > lively {
		floor *= time.Duration(max(1, p.peers))
	}
	fills := time.Duration(min(p.room/growth, idleGap.Milliseconds())) * time.Millisecond
	return min(idleGap, max(floor, fills))
}

// judge ends this run if it is condemned. Of two keepers that decide at once,
// only one moves the counter; the other looks again, and sees that run ending.
func (s *Slot) judge(order *Order, enforce bool) {
	l := s.ledger
	own := &l.slots[l.own]
	for swept := false; ; swept = true {
		count := l.kills.Load()
		me := s.look()
		if me == nil {
			return
		}
		me.ending = false
		level, found := condemned(s.entries, me, l, enforce)
		if !found {
			return
		}
		if !swept {
			l.sweep()
			continue
		}
		was := own.ending.Swap(1)
		if l.kills.CompareAndSwap(count, count+1) {
			parts := strings.Split(text(l.labels[l.own].pool[:]), "/")
			order.End, order.Limit = true, l.limit(me.route.at(level))
			order.Pool = strings.Join(parts[:min(level+1, len(parts))], "/")
			s.ended = time.Now()
			return
		}
		own.ending.Store(was)
	}
}

// Background drops the reservation of a command that has ended. The processes
// that it left still count.
func (s *Slot) Background() {
	s.do(func(l *ledger) {
		l.slots[l.own].reserve.Store(-1)
		l.slots[l.own].state.CompareAndSwap(running, background)
		l.wake()
	})
}

// Release frees the slot and closes the descriptor. Later calls do nothing.
func (s *Slot) Release() {
	s.do((*ledger).vacate)
	if l := s.ledger; l != nil {
		l.unmap()
		_ = unix.Close(l.fd)
		s.ledger = nil
	}
}

// do survives a damaged ledger: the run's own ceiling still needs its keeper.
func (s *Slot) do(f func(*ledger)) {
	if s.ledger != nil {
		_ = guard(func() error { f(s.ledger); return nil })
	}
}

// Leave removes the pools' cgroups above a run's removed cgroup, as far as no
// other run is in them. Slices are left to systemd.
func Leave(cgroupDir string) {
	for dir := parentOf(cgroupDir); strings.HasPrefix(dir[len(parentOf(dir)):], "/"+cgroupPrefix); dir = parentOf(dir) {
		if err := unix.Rmdir(dir); err != nil && err != unix.ENOENT {
			return
		}
	}
}
