package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/memcap/memcap/internal/size"
)

// A Ticket is a run's place in a pool, as its host holds it. Only
// [Ticket.Incident] may be called beside its other methods.
type Ticket struct {
	req    Request
	store  store
	chain  definitions
	file   *os.File
	ledger *ledger
	waited time.Duration

	// recording keeps an incident from the ledger while that is being unmapped.
	recording sync.Mutex
	recordErr error
}

// Admit waits until the request fits in its pool and in each one around it. The
// caller must call [Ticket.Finish], even if the command never starts.
func Admit(ctx context.Context, req Request) (*Ticket, error) {
	s, chain, err := findChain(req.Pool)
	if err != nil {
		return nil, err
	}
	req.Program = programName(req.Program)
	if req.Limit == 0 {
		req.Limit = slices.MinFunc(chain, func(a, b definition) int { return cmp.Compare(a.Limit, b.Limit) }).Limit
	}
	t := &Ticket{req: req, store: s, chain: chain}
	if t.file, t.ledger, err = s.openLedger(); err != nil {
		return nil, err
	}
	if err := guard(t.enter); err != nil {
		t.close()
		return nil, err
	}
	if err := guard(func() error { return t.wait(ctx) }); err != nil {
		verdict := notStarted
		if errors.Is(err, ErrCanceled) {
			verdict = canceled
		}
		_ = t.Finish(Outcome{Verdict: verdict})
		return nil, err
	}
	return t, nil
}

// enter takes a slot, at the back of the queue.
func (t *Ticket) enter() error {
	if err := t.refresh(); err != nil {
		return err
	}
	l := t.ledger
	if err := l.claim(); err != nil {
		return err
	}
	var r route
	for _, d := range t.chain {
		r = r.with(d.node)
	}
	inside := l.enclosed(r, t.req.Outer)

	lb := &l.labels[l.own]
	lb.pid.Store(0)
	lb.cancel.Store(0)
	lb.since.Store(time.Now().UnixNano())
	lb.limit = t.req.Limit
	setText(lb.id[:], t.req.ID)
	setText(lb.pool[:], t.req.Pool)
	setText(lb.program[:], t.req.Program)

	l.keepers[l.own].pid.Store(0)

	s := &l.slots[l.own]
	s.ticket.Store(l.tickets.Add(1))
	s.route.Store(uint64(r))
	s.inside.Store(uint32(inside))
	s.reserve.Store(t.req.Reserve)
	s.use.Store(-1)
	s.holder.Store(0)
	s.ending.Store(0)
	s.seen.Store(now())
	if t.req.Reserve < 0 || inside == r.depth() {
		s.state.Store(running)
	} else {
		s.state.Store(waiting)
	}
	return nil
}

// refresh brings the ledger's limits in line with the definitions, and refuses
// what can never fit. It reads the file again after each change, in case it has
// just undone a resize.
func (t *Ticket) refresh() error {
	for t.ledger.adopt(t.chain) {
		if err := t.reload(); err != nil {
			return err
		}
	}
	return CheckFit(t.chain.levels(), t.req.Reserve)
}

// CheckFit refuses a reservation that no wait would make room for.
func CheckFit(chain []Level, reserve int64) error {
	for _, d := range slices.Backward(chain) {
		if reserve > d.Limit {
			return fmt.Errorf("a reservation of %s can never fit in pool %s of %s: lower --reserve (by default a quarter of --memory), or enlarge the pool",
				size.Format(reserve), d.Name, size.Format(d.Limit))
		}
	}
	return nil
}

func (t *Ticket) reload() error {
	defs, err := t.store.definitions()
	if err != nil {
		return err
	}
	chain, err := defs.chain(t.req.Pool)
	if err == nil {
		t.chain = chain
	}
	return err
}

func (t *Ticket) wait(ctx context.Context) error {
	l := t.ledger
	s := &l.slots[l.own]
	rung := s.bell.Load()
	if s.state.Load() == running || l.start() {
		return nil
	}
	if l.sweep(); l.start() {
		return nil
	}
	l.wake()
	timeout := cmp.Or(t.req.Timeout, DefaultQueueTimeout)
	if timeout < 0 {
		return t.timedOut()
	}
	if t.req.OnWait != nil {
		t.req.OnWait(fmt.Sprintf("waiting up to %v for %s in pool %s (%s)", timeout, t.wanted(), t.req.Pool, t.crowd()))
	}

	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = guard(func() error { s.ring(); return nil })
		close(done)
	})
	began := time.Now()
	defer func() {
		t.waited = time.Since(began)
		if !stop() {
			<-done // it uses the mapping
		}
	}()
	for {
		s.sleep(rung, min(sweepEvery, timeout-time.Since(began)))
		s.seen.Store(now())
		l.patrol()
		late := time.Since(began) >= timeout
		if s.bell.Load() == rung && !late {
			continue
		}
		rung = s.bell.Load()
		if ctx.Err() != nil {
			return fmt.Errorf("waiting for room in pool %s: %w", t.req.Pool, ctx.Err())
		}
		if l.canceled() {
			return fmt.Errorf("%w in pool %s", ErrCanceled, t.req.Pool)
		}
		if err := t.followResize(); err != nil {
			return err
		}
		if l.start() {
			l.labels[l.own].since.Store(time.Now().UnixNano())
			return nil
		}
		if late {
			return t.timedOut()
		}
	}
}

func (t *Ticket) resized() bool {
	return slices.ContainsFunc(t.chain, func(d definition) bool { return t.ledger.limit(d.node) != d.Limit })
}

func (t *Ticket) followResize() error {
	if !t.resized() {
		return nil
	}
	if err := t.reload(); err != nil {
		return err
	}
	return t.refresh()
}

// start leaves the queue if it is the caller's turn. The slot counts as running
// before the counter moves, so whoever reads the new count sees it.
func (l *ledger) start() bool {
	s := &l.slots[l.own]
	var entries []entry
	for retry := false; ; retry = true {
		count := l.admissions.Load()
		s.seen.Store(now())
		entries = l.snapshot(entries)
		if !slices.Contains(admissible(entries, l), l.own) {
			if retry {
				l.wake() // someone may have seen this slot running
			}
			return false
		}
		s.state.Store(running)
		if l.admissions.CompareAndSwap(count, count+1) {
			r := route(s.route.Load())
			for level := range r.depth() {
				l.pools[r.at(level)].served.Store(count + 1)
			}
			l.pools[r.at(r.depth()-1)].servedOwn.Store(count + 1)
			l.wake() // the turns have changed
			return true
		}
		s.state.Store(waiting)
	}
}

// crowd describes the tightest pool on the run's route.
func (t *Ticket) crowd() string {
	entries := t.ledger.snapshot(nil)
	r := route(t.ledger.slots[t.ledger.own].route.Load())
	var words string
	var least int64
	for level, d := range t.chain {
		var taken int64
		others := 0
		for i := range entries {
			switch e := &entries[i]; {
			case e.slot == t.ledger.own || !e.countsIn(r, level):
			case e.state == waiting:
				others++
			default:
				taken += max(e.reserve, e.use)
			}
		}
		if words == "" || d.Limit-taken <= least {
			least = d.Limit - taken
			words = fmt.Sprintf("%s has %s of %s taken and %d more waiting", d.Name, size.Format(taken), size.Format(d.Limit), others)
		}
	}
	return words
}

func (t *Ticket) wanted() string {
	if t.req.Reserve == 0 {
		return "a turn"
	}
	return size.Format(t.req.Reserve)
}

func (t *Ticket) timedOut() error {
	remedy := "lower --reserve"
	if t.req.Reserve == 0 {
		remedy = "skip the queue with --reserve 0"
	}
	return fmt.Errorf("%w for %s in pool %s (%s): retry later, %s or raise --queue-timeout",
		ErrQueueTimeout, t.wanted(), t.req.Pool, t.crowd(), remedy)
}

// Chain returns the run's pools, outermost first.
func (t *Ticket) Chain() []Level { return t.chain.levels() }

// Handle returns what [Attach] needs. The reservation lasts while any process
// has the file open, so it must never reach the command. The Ticket closes it.
func (t *Ticket) Handle() (*os.File, int) { return t.file, t.ledger.own }

// Started records the command's process, and its cgroup if it has its own.
func (t *Ticket) Started(pid int, backend, cgroupDir string) {
	_ = guard(func() error {
		l := t.ledger
		lb := &l.labels[l.own]
		for _, p := range Places(cgroupDir) {
			// After a resize during set-up the cgroup may have the old limit, so
			// the keepers have to enforce the new one.
			if p.Name == t.chain[0].Name && !t.resized() {
				h := fnv.New64a()
				_, _ = h.Write([]byte(p.Dir))
				l.slots[l.own].holder.Store(h.Sum64())
			}
		}
		if len(cgroupDir) > len(lb.cgroup) {
			cgroupDir = ""
		}
		setText(lb.backend[:], backend)
		setText(lb.cgroup[:], cgroupDir)
		lb.pid.Store(int64(pid))
		return nil
	})
}
