package supervisor

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/memcap/memcap/classify"
)

// schema is the version of the report and of events. Fields may be added
// without changing it.
const schema = 1

type reportJSON struct {
	Schema      int                  `json:"schema"`
	ID          *string              `json:"id"`
	Verdict     classify.Verdict     `json:"verdict"`
	Cause       *classify.Cause      `json:"cause"`
	Confidence  *classify.Confidence `json:"confidence"`
	ExitCode    int                  `json:"exit_code"`
	Signal      *string              `json:"signal"`
	Backend     *Backend             `json:"backend"`
	Enforced    bool                 `json:"enforced"`
	Limit       *int64               `json:"limit_bytes"`
	LimitSource *string              `json:"limit_source"`
	Pool        *string              `json:"pool"`
	Peak        *int64               `json:"peak_bytes"`
	PeakSource  *string              `json:"peak_source"`
	Wall        *int64               `json:"wall_ms"`
	CPU         *int64               `json:"cpu_ms"`
	Scanned     bool                 `json:"scanned"`
	Victims     []classify.Process   `json:"victims"`
	Leftovers   int                  `json:"leftovers"`
	Evidence    []classify.Evidence  `json:"evidence"`
	Skipped     []Skipped            `json:"skipped"`
	Warnings    []string             `json:"warnings"`
	Hint        *string              `json:"hint"`
	Error       *string              `json:"error"`
	Stdout      *string              `json:"stdout,omitempty"`
	Stderr      *string              `json:"stderr,omitempty"`
}

// MarshalJSON returns the report, on one line.
func (r Result) MarshalJSON() ([]byte, error) {
	report := reportJSON{
		Schema: schema, ID: orNull(r.ID), Verdict: r.Verdict, Cause: orNull(r.Cause), Confidence: orNull(r.Confidence),
		ExitCode: r.ExitCode, Signal: orNull(r.Signal), Backend: orNull(r.Backend), Enforced: r.Enforced,
		Limit: orNull(r.Limit), LimitSource: orNull(r.LimitSource), Pool: orNull(r.Pool),
		Peak: r.Peak, PeakSource: orNull(r.PeakSource), Wall: millis(orNull(r.Wall)), CPU: millis(r.CPU),
		Scanned: r.Scanned, Victims: orEmpty(r.Victims), Leftovers: r.Leftovers, Evidence: orEmpty(r.Evidence),
		Skipped: orEmpty(r.Skipped), Warnings: orEmpty(r.Warnings), Hint: orNull(r.Hint), Error: orNull(r.Error),
	}
	if r.captured || r.Stdout != "" || r.Stderr != "" {
		report.Stdout, report.Stderr = &r.Stdout, &r.Stderr
	}
	return marshal(report)
}

// UnmarshalJSON reads a report, such as the memcap binary writes. Times come
// back in whole milliseconds, and [Result.AgentText] is not part of it.
func (r *Result) UnmarshalJSON(data []byte) error {
	var j reportJSON
	if err := json.Unmarshal(data, &j); err != nil {
		return err
	}
	*r = Result{
		ID: orZero(j.ID), Verdict: j.Verdict, Cause: orZero(j.Cause), Confidence: orZero(j.Confidence),
		ExitCode: j.ExitCode, Signal: orZero(j.Signal), Backend: orZero(j.Backend), Enforced: j.Enforced,
		Limit: orZero(j.Limit), LimitSource: orZero(j.LimitSource), Pool: orZero(j.Pool),
		Peak: j.Peak, PeakSource: orZero(j.PeakSource), Wall: time.Duration(orZero(j.Wall)) * time.Millisecond,
		Scanned: j.Scanned, Victims: j.Victims, Leftovers: j.Leftovers, Evidence: j.Evidence,
		Skipped: j.Skipped, Warnings: j.Warnings, Hint: orZero(j.Hint), Error: orZero(j.Error),
		Stdout: orZero(j.Stdout), Stderr: orZero(j.Stderr), captured: j.Stdout != nil,
	}
	if j.CPU != nil {
		r.CPU = new(time.Duration(*j.CPU) * time.Millisecond)
	}
	if j.Wall != nil { // or a run of under a millisecond would become unknown
		r.Wall = max(r.Wall, 1)
	}
	return nil
}

type eventJSON struct {
	Schema     int                 `json:"schema"`
	Kind       EventKind           `json:"event"`
	ID         *string             `json:"id"`
	Time       time.Time           `json:"time"`
	PID        int                 `json:"pid,omitempty"`
	Backend    Backend             `json:"backend,omitempty"`
	Message    string              `json:"message,omitempty"`
	Hint       string              `json:"hint,omitempty"`
	Cause      classify.Cause      `json:"cause,omitempty"`
	Confidence classify.Confidence `json:"confidence,omitempty"`
	Victims    []classify.Process  `json:"victims,omitzero"`
	Report     *Result             `json:"report,omitempty"`
}

// MarshalJSON returns the event's line. Fields that its kind lacks are left out,
// and the report in it has no output.
func (e Event) MarshalJSON() ([]byte, error) {
	line := eventJSON{
		Schema: schema, Kind: e.Kind, ID: orNull(e.ID), Time: e.Time.UTC(), PID: e.PID, Backend: e.Backend,
		Message: e.Message, Hint: e.Hint, Cause: e.Cause, Confidence: e.Confidence,
	}
	if e.Kind == EventOOM {
		line.Victims = orEmpty(e.Victims)
	}
	if e.Result != nil {
		line.Report = new(*e.Result)
		line.Report.captured, line.Report.Stdout, line.Report.Stderr = false, "", ""
	}
	return marshal(line)
}

// UnmarshalJSON reads a line of the event log.
func (e *Event) UnmarshalJSON(data []byte) error {
	var j eventJSON
	if err := json.Unmarshal(data, &j); err != nil {
		return err
	}
	*e = Event{
		Kind: j.Kind, ID: orZero(j.ID), Time: j.Time, PID: j.PID, Backend: j.Backend, Message: j.Message,
		Hint: j.Hint, Cause: j.Cause, Confidence: j.Confidence, Victims: j.Victims, Result: j.Report,
	}
	return nil
}

// marshal leaves <, > and & alone, which would otherwise cost a model tokens.
func marshal(v any) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), err
}

func orNull[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

func orZero[T any](p *T) (v T) {
	if p != nil {
		return *p
	}
	return v
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func millis(d *time.Duration) *int64 {
	if d == nil {
		return nil
	}
	return new(d.Milliseconds())
}
