package supervisor

import (
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/keeper"
	"github.com/memcap/memcap/internal/pool"
)

// recordIncident adds an OOM in a session to the history of its pool.
func (r *run) recordIncident(f classify.Finding, e *keeper.Evidence, age time.Duration) {
	o := pool.Outcome{Verdict: string(f.Verdict), Cause: string(f.Cause), Peak: orNull(e.Peak), Wall: age}
	r.describeUse(&o, e)
	r.ticket.Incident(o)
}

// describeUse adds what a limit is suggested from.
func (r *run) describeUse(o *pool.Outcome, e *keeper.Evidence) {
	o.Backend, o.Largest = string(r.res.Backend), e.Largest.Name
	if r.res.Backend == Rlimit && r.cmd.Limits.AddressSpace == 0 {
		o.AddressSpace = e.PeakAddressSpace
	}
}

// leavePool gives up the run's place, and adds it to the history.
func (r *run) leavePool() {
	res := r.res
	o := pool.Outcome{
		Verdict: string(res.Verdict), Cause: string(res.Cause), Peak: res.Peak, Wall: res.Wall, Background: r.detached,
	}
	if res.Verdict != classify.NotStarted {
		o.ExitCode = &res.ExitCode
	}
	if end := r.end; end != nil {
		r.describeUse(&o, &end.Evidence)
		if r.session != nil && r.session.highest.Peak > 0 {
			o.Largest = "" // the peak may be an incident's, whose record names its process
		}
		o.Recorded = end.Repeated && res.Verdict == classify.OOM
	}
	if err := r.ticket.Finish(o); err != nil {
		res.Warnings = append(res.Warnings, err.Error())
	}
}
