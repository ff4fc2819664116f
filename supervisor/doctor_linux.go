package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/enclosing"
	"github.com/memcap/memcap/internal/pool"
	"github.com/memcap/memcap/internal/size"
)

func (c *Cmd) diagnose(ctx context.Context) *Diagnosis {
	d := new(Diagnosis)
	d.survey()

	// What a run would choose is learnt from a run.
	chosen, err := c.trial(c.Backend, false).Run(ctx)
	var skipped []Skipped
	if chosen != nil {
		skipped = chosen.Skipped
	}
	budget, poolErr := c.lookUpPool()
	if err = cmp.Or(poolErr, err); err == nil {
		d.Backend = chosen.Backend
	}
	for _, backend := range enforcingBackends() {
		check := Checkup{Backend: backend, Health: HealthUntested}
		switch i := slices.IndexFunc(skipped, func(s Skipped) bool { return s.Backend == backend }); {
		case c.Backend != Auto && c.Backend != backend:
			check.Detail = fmt.Sprintf("the backend is forced to %s", c.Backend)
		case i >= 0:
			check.Health, check.Detail, check.Remedy = HealthUnavailable, skipped[i].Reason, skipped[i].Remedy
		case d.Headroom != nil && *d.Headroom < 2*trialSize:
			check.Detail = fmt.Sprintf("only %s is left under the enclosing limit, too little to try it safely", size.Format(*d.Headroom))
			check.Remedy = "free some memory, or raise that limit"
		default:
			check = c.prove(ctx, backend, d)
		}
		d.Enforced = d.Enforced || backend == d.Backend && check.Health == HealthWorking
		d.Backends = append(d.Backends, check)
	}
	if err != nil {
		d.warn("no command would start: " + err.Error())
	}
	if poolErr == nil {
		d.judgeCeiling(c.Limits.Memory, budget)
	}
	return d
}

// lookUpPool returns the smallest of c's pools, if it has any, or the error
// with which they would refuse it.
func (c *Cmd) lookUpPool() (pool.Level, error) {
	if c.Pool == "" {
		return pool.Level{}, nil
	}
	chain, err := pool.Lookup(c.Pool)
	if err != nil {
		return pool.Level{}, err
	}
	return tightest(chain), cmp.Or(c.checkReserve(), pool.CheckFit(chain, c.reservation()))
}

func (d *Diagnosis) judgeCeiling(memory int64, budget pool.Level) {
	ceiling := max(cmp.Or(memory, budget.Limit), 0)
	most := min(cmp.Or(ceiling, budget.Limit), cmp.Or(budget.Limit, ceiling))
	switch {
	case most == 0:
		d.warn("no ceiling is set, so runs are only measured")
	case ceiling == 0:
		d.warn(fmt.Sprintf("no ceiling is set, so one run may take all %s of pool %s", size.Format(budget.Limit), budget.Name))
	}
	if d.Headroom != nil && most > *d.Headroom {
		d.warn(fmt.Sprintf("the ceiling of %s does not fit in the %s left under the enclosing limit; lower it, or raise that limit",
			size.Format(most), size.Format(*d.Headroom)))
	}
	if ceiling > 0 && d.Backend == Rlimit {
		d.warn("rlimit counts address space, of which Go, Node and JVM programs reserve far more than they use; for them, use --fallback watch")
	}
}

func (d *Diagnosis) warn(warning string) {
	if !slices.Contains(d.Warnings, warning) {
		d.Warnings = append(d.Warnings, warning)
	}
}

// survey fills in what needs no trial.
func (d *Diagnosis) survey() {
	if outer := enclosing.Find(); outer.Limit > 0 {
		d.EnclosingLimit, d.EnclosingCgroup = new(outer.Limit), outer.Name
		if room, ok := outer.Room(); ok {
			d.Headroom = &room
		}
	}
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		d.RAM, d.Swap = new(int64(info.Totalram)*int64(info.Unit)), new(int64(info.Totalswap)*int64(info.Unit))
	}
}
