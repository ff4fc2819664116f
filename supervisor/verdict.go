package supervisor

import (
	"fmt"
	"strings"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/stream"
)

// baseFacts are those that hold from the start of the run.
func (r *run) baseFacts() classify.Facts {
	return classify.Facts{
		Command: r.cmd.Args, Backend: string(r.res.Backend),
		Limit: r.res.Limit, LimitSource: r.res.LimitSource, Pool: r.res.Pool,
	}
}

// conclude judges the facts together with the output, and fills in the Result.
// Either tap may be nil. If told is set, an OOM has had its event already.
func (r *run) conclude(facts classify.Facts, stdout, stderr *stream.Tap, told bool) {
	var out, err *classify.Capture
	if stdout != nil {
		facts.Stdout, out = stdout.Close()
	}
	if stderr == stdout {
		facts.Stderr = facts.Stdout
	} else if stderr != nil {
		facts.Stderr, err = stderr.Close()
	}
	res := r.res
	res.Scanned = stdout != nil && stderr != nil
	if r.cmd.Session { // its text belongs to commands that have had their hints
		facts.Stdout, facts.Stderr = new(classify.Scanner), new(classify.Scanner)
	}
	finding := classify.Judge(facts)
	res.Verdict, res.Cause, res.Confidence = finding.Verdict, finding.Cause, finding.Confidence
	res.Evidence, res.Hint = finding.Evidence, finding.Hint
	if res.Verdict == classify.OOM {
		res.Victims = facts.Victims
	}
	if r.log != nil && r.log.Err() != nil {
		r.notice(fmt.Sprintf("the log is incomplete: %v", r.log.Err()))
	}
	if r.cmd.MaxOutput > 0 {
		res.Stdout, res.Stderr = classify.Excerpts(finding, r.cmd.MaxOutput, out, err)
		res.agentText = classify.AgentText(finding, res.Stdout, res.Stderr)
		res.Warnings = append(res.Warnings, finding.Warnings...)
	} else {
		r.notice(finding.Warnings...)
	}
	if res.Verdict == classify.OOM && !told {
		r.emitOOM(finding, facts.Victims)
	}
}

func (r *run) emitOOM(f classify.Finding, victims []classify.Process) {
	r.emit(Event{Kind: EventOOM, Hint: f.Hint, Cause: f.Cause, Confidence: f.Confidence, Victims: victims})
}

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
