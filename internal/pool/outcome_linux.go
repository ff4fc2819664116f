package pool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Incident counts and records an OOM that the run has outlived. Finish returns
// any error, and after Finish it does nothing.
func (t *Ticket) Incident(o Outcome) {
	t.recording.Lock()
	defer t.recording.Unlock()
	if t.ledger != nil {
		t.count(o.Verdict)
		r := t.recordOf(o)
		r.Incident, r.WaitMS = true, 0
		t.recordErr = cmp.Or(t.recordErr, t.store.record(r))
	}
}

// Finish gives up the host's hold on the slot and adds the run to the history.
// The slot is given up even if there is an error. Later calls do nothing.
func (t *Ticket) Finish(o Outcome) error {
	t.recording.Lock()
	defer t.recording.Unlock()
	if t.ledger == nil {
		return nil
	}
	if !o.Recorded {
		t.count(o.Verdict)
	}
	if !o.Background {
		_ = guard(func() error { t.ledger.vacate(); return nil })
	}
	t.close()
	if !o.Recorded {
		t.recordErr = cmp.Or(t.recordErr, t.store.record(t.recordOf(o)))
	}
	if t.recordErr != nil {
		return fmt.Errorf("this run is not in the pool's history: %w", t.recordErr)
	}
	return nil
}

func (t *Ticket) count(verdict string) {
	_ = guard(func() error {
		if i := slices.Index(verdicts[:], verdict); i >= 0 {
			for _, d := range t.chain {
				t.ledger.pools[d.node].verdicts[i].Add(1)
			}
		}
		return nil
	})
}

func (t *Ticket) recordOf(o Outcome) Record {
	// A process may put its arguments in its name, as npm does.
	largest, _, _ := strings.Cut(o.Largest, " ")
	return Record{
		Time: time.Now().UTC().Truncate(time.Millisecond), ID: t.req.ID, Pool: t.req.Pool, Program: t.req.Program,
		Verdict: o.Verdict, Cause: o.Cause, ExitCode: o.ExitCode, Limit: t.req.Limit, Peak: o.Peak,
		Largest: printable(largest, maxProgram), AddressSpace: o.AddressSpace, Backend: o.Backend,
		WallMS: o.Wall.Milliseconds(), WaitMS: t.waited.Milliseconds(),
	}
}

func (t *Ticket) close() {
	t.ledger.unmap()
	_ = t.file.Close()
	t.ledger = nil
}
