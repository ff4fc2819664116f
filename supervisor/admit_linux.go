package supervisor

import (
	"context"
	"errors"
	"syscall"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/foreground"
	"github.com/memcap/memcap/internal/pool"
)

// reservation is Reserve with its default, in the terms of [pool.Request].
func (c *Cmd) reservation() int64 {
	switch {
	case c.Reserve != 0:
		return c.Reserve
	case c.Session:
		return -1
	}
	return max(c.Limits.Memory, 0) / 4
}

// admit waits for room in the pool, whose limit is the default ceiling.
func (r *run) admit(ctx context.Context, outerRuns []string) (err error) {
	c := &r.cmd
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var caught func() syscall.Signal
	r.ticket, err = pool.Admit(ctx, pool.Request{
		Pool: c.Pool, ID: r.res.ID, Program: c.Args[0], Limit: r.res.Limit, Reserve: c.reservation(),
		Timeout: c.QueueTimeout, Outer: outerRuns,
		OnWait: func(notice string) {
			if c.Standalone {
				caught = foreground.OnEnding(cancel)
			}
			r.notice(notice)
		},
	})
	if caught != nil {
		if sig := caught(); sig != 0 && !errors.Is(err, pool.ErrCanceled) {
			return interruption(sig)
		}
	}
	if errors.Is(err, pool.ErrCanceled) {
		r.res.Verdict = classify.Canceled
	}
	if err != nil || c.Limits.Memory != 0 {
		return err
	}
	level := tightest(r.ticket.Chain())
	r.res.Limit, r.res.LimitSource = level.Limit, "pool "+level.Name
	return nil
}

// tightest returns the smallest pool, and of equals the innermost.
func tightest(chain []pool.Level) pool.Level {
	least := chain[0]
	for _, level := range chain {
		if level.Limit <= least.Limit {
			least = level
		}
	}
	return least
}
