package supervisor

import (
	"fmt"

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
