package supervisor

import (
	"fmt"
	"strings"
)

// noticeUnhonoured names what the chosen backend can't do.
func (r *run) noticeUnhonoured() {
	c, backend := &r.cmd, r.res.Backend
	var names []string
	add := func(name string, asked bool) {
		if asked {
			names = append(names, name)
		}
	}
	if backend != Cgroup && backend != Systemd {
		add("MemoryHigh", c.Limits.MemoryHigh > 0)
		add("TasksMax", c.Limits.Tasks > 0)
		add("CPUQuota", c.Limits.CPUQuota > 0)
		add("CPUWeight", c.Limits.CPUWeight > 0)
		add("MemorySwapMax", (c.Limits.Swap > 0 || c.Limits.Swap == NoSwap) && !r.res.Enforced)
	}
	if backend != Systemd {
		add("--unit", c.Unit.Name != "")
		add("--slice", c.Unit.Slice != "")
		add("--description", c.Unit.Description != "")
	}
	if len(names) > 0 {
		r.notice(fmt.Sprintf("the %s backend can't honour %s", backend, strings.Join(names, ", ")))
	}
	switch {
	case backend == None && c.Pool != "":
		r.notice("the run's own ceiling is not enforced, as the backend is none, but it may be ended when pool " + c.Pool + " runs out")
	case backend == None && c.Limits.Memory > 0:
		r.notice("the memory limit is not enforced: the backend is none")
	}
	if swap := c.Limits.Swap; c.Pool != "" && (backend == Cgroup || backend == Systemd) && (swap > 0 || swap == Unlimited) {
		r.notice(fmt.Sprintf("--swap has no effect: on the %s backend a pool allows no swap", backend))
	}
	if c.Pool == "" && c.Reserve > 0 {
		r.notice("--reserve has no effect without a pool; name one with --pool")
	}
}
