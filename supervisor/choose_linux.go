package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/memcap/memcap/cgroup"
	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/keeper"
	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/rlimit"
	"github.com/memcap/memcap/systemd"
)

// candidates lists the backends to try, in order.
func (c *Cmd) candidates() []Backend {
	if c.Backend != Auto {
		return []Backend{c.Backend}
	}
	list := []Backend{Cgroup, Systemd}
	if c.Unit != (Unit{}) && c.CgroupParent == "" {
		list = []Backend{Systemd, Cgroup}
	}
	if c.Fallback != Fail {
		list = append(list, c.Fallback)
	}
	return list
}

// choose prepares the best backend that can be had, and records why each better
// one could not.
func (r *run) choose(ctx context.Context) (*backend.Setup, error) {
	var reasons []string
	for _, name := range r.cmd.candidates() {
		setup, err := r.prepare(ctx, name)
		if err == nil {
			r.res.Backend = name
			return setup, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		refusal, ok := errors.AsType[*backend.Unavailable](err)
		if !ok {
			refusal = backend.Refuse("run `memcap doctor`", "%v", err)
		}
		r.res.Skipped = append(r.res.Skipped, Skipped{name, refusal.Reason, refusal.Remedy})
		if r.cmd.Backend != Auto || refusal.Misuse {
			return nil, fmt.Errorf("the %s backend can't be used: %w", name, refusal)
		}
		reasons = append(reasons, fmt.Sprintf("%s: %s", name, refusal.Reason))
		if refusal.KeeperMoved {
			r.keeper.Close()
			if r.keeper, err = keeper.Spawn(r.cmd.KeeperPath); err != nil {
				return nil, err
			}
		}
	}
	return nil, fmt.Errorf("no backend can hold the ceiling (%s); run `memcap doctor`, or choose another --fallback", strings.Join(reasons, ", and "))
}

func (r *run) prepare(ctx context.Context, name Backend) (*backend.Setup, error) {
	c, req := &r.cmd, r.request()
	setup := &backend.Setup{Memory: req.Memory}
	switch name {
	case Cgroup, Systemd:
		here, err := backend.Unified(r.here, r.hereErr)
		if refusal, ok := errors.AsType[*backend.Unavailable](err); ok {
			refusal.Misuse = name == Cgroup && c.CgroupParent != ""
			return nil, refusal
		}
		holder := systemd.New(here, backend.Unit(c.Unit), cgroup.Make)
		if name == Cgroup {
			holder = cgroup.New(here, c.CgroupParent, systemd.AskManager(req.Forced))
		}
		if setup, err = holder.Prepare(ctx, req); err != nil {
			return nil, err
		}
	case Rlimit, Watch:
		err := proc.Usable()
		if err != nil && name == Watch {
			return nil, backend.Refuse("mount this pid namespace's /proc", "%v", err)
		} else if err != nil {
			setup.Warnings = []string{fmt.Sprintf("the limit holds for each process, but not for their sum: %v", err)}
		}
		setup.Watch = err == nil
	}
	// RLIMIT_AS is the ceiling on Rlimit, and may be asked for on any backend.
	limits, err := rlimit.New(c.Limits.AddressSpace, c.Limits.AddressSpaceHard, name == Rlimit).Prepare(ctx, req)
	if err != nil {
		return nil, err
	}
	setup.Rlimits, setup.Warnings = limits.Rlimits, append(setup.Warnings, limits.Warnings...)
	return setup, nil
}

func (r *run) request() *backend.Request {
	c, l := &r.cmd, &r.cmd.Limits
	req := &backend.Request{
		ID: r.res.ID, Memory: r.res.Limit, Swap: r.swap(), MemoryHigh: l.MemoryHigh,
		Tasks: l.Tasks, CPUWeight: l.CPUWeight, CPUQuota: l.CPUQuota.Microseconds(),
		GroupKill: c.OnOOM == KillTree, Forced: c.Backend != Auto,
		Insist: c.Backend != Auto || c.Pool != "" || c.CgroupParent != "",
		Keeper: r.keeper.PID, Claim: r.keeper.Claim, Expect: r.keeper.Expect, Helpers: r.startHelpers,
	}
	if r.ticket != nil {
		req.Pools = r.ticket.Chain()
	}
	if r.proxy != nil {
		req.Movable = append(r.proxy.Helpers(), os.Getpid(), r.keeper.PID)
	}
	return req
}

// swap is the swap to allow, or negative to leave it alone.
func (r *run) swap() int64 {
	switch swap := r.cmd.Limits.Swap; {
	case swap == NoSwap:
		return 0
	case swap == 0 && r.res.Limit == 0:
		return Unlimited
	default:
		return swap
	}
}
