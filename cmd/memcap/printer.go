package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/foreground"
	"github.com/memcap/memcap/internal/size"
	"github.com/memcap/memcap/supervisor"
)

// letGoDelay spares the shortest runs the cost of closing what they inherited.
const letGoDelay = 20 * time.Millisecond

// A printer writes all that memcap itself has to say of one run.
type printer struct {
	settings        []supervisor.Setting
	stdout, stderr  *sink
	reports, events []*sink

	session     bool
	needsStdout bool // for more than the command's own output
	lastHint    string
	warnings    []string // the CLI's own, for the report
	// deadline ends the wait for stalled readers. Without one memcap waits for
	// them, as the command would have.
	deadline time.Time
	timeout  time.Duration
}

// newPrinter opens the side channels. With an error it has those that opened.
func newPrinter(settings []supervisor.Setting) (*printer, error) {
	p := &printer{settings: settings, stdout: &sink{file: os.Stdout, name: "stdout"}, stderr: &sink{file: os.Stderr}}
	var first error
	add := func(to *[]*sink, s *sink, err error) {
		if first = cmp.Or(first, err); s != nil {
			*to = append(*to, s)
		}
	}
	// Descriptors first: a file that we open could take a number that was named.
	report, events, err := inheritSinks(p.setting("report-fd"), p.setting("events-fd"))
	add(&p.reports, report, err)
	add(&p.events, events, nil)
	events, err = openSink(p.setting("events"), os.O_APPEND, nil)
	add(&p.events, events, err)
	report, err = openSink(p.setting("report"), os.O_TRUNC, p.events)
	add(&p.reports, report, err)
	return p, first
}

func (p *printer) setting(name string) supervisor.Setting {
	return p.settings[slices.IndexFunc(p.settings, func(s supervisor.Setting) bool { return s.Name == name })]
}

func (p *printer) on(name string) bool { return p.setting(name).Value == "true" }
func (p *printer) mode() string        { return p.setting("output").Value }

// attach connects the printer to a command that is about to run.
func (p *printer) attach(cmd *supervisor.Cmd) error {
	cmd.OnEvent, p.session, p.timeout = p.event, cmd.Session, cmd.Timeout
	if p.mode() == "stream" {
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	} else {
		n, err := size.ParseAmount(p.setting("max-output").Value, nil)
		if err != nil {
			return err
		}
		cmd.MaxOutput = int(n)
	}
	log, err := openSink(p.setting("log"), os.O_TRUNC, slices.Concat(p.reports, p.events))
	if log != nil {
		outliveBrokenPipes()
		cmd.Log = log.file
	}
	p.needsStdout = p.mode() != "stream" ||
		slices.ContainsFunc(slices.Concat(p.reports, p.events, []*sink{log}), func(s *sink) bool { return s != nil && s.file == os.Stdout })
	return err
}

func (p *printer) event(e supervisor.Event) {
	switch {
	case e.Kind == supervisor.EventNotice:
		p.notice(e.Message)
		return
	case e.Kind == supervisor.EventStarted:
		if p.timeout > 0 {
			p.deadline = e.Time.Add(p.timeout)
		}
		time.AfterFunc(letGoDelay, func() { foreground.LetGo(p.needsStdout) })
	case e.Kind == supervisor.EventOOM && p.session:
		p.hint(e.Hint)
	case e.Kind == supervisor.EventFinished:
		e.Result.Warnings = append(p.warnings, e.Result.Warnings...)
	}
	for _, s := range p.events {
		s.post(jsonLine(e))
	}
}

func (p *printer) say(message string) { p.stderr.post([]byte(ownLine(message))) }

func (p *printer) notice(message string) {
	if !p.on("quiet") {
		p.say(message)
	}
}

func (p *printer) warn(warnings []string) {
	p.warnings = warnings
	for _, warning := range warnings {
		p.notice(warning)
	}
}

func (p *printer) hint(hint string) {
	if p.lastHint = hint; hint != "" && !p.on("quiet") {
		p.stderr.post([]byte(hint + "\n"))
	}
}

// finish prints the result, and returns the status to exit with.
func (p *printer) finish(res *supervisor.Result) int {
	if res.Verdict == classify.Timeout || res.Verdict == classify.Canceled || res.Verdict == classify.Signaled {
		p.deadline = time.Now()
	}
	for _, s := range p.events {
		if err := s.flush(p.deadline); err != nil {
			warning := fmt.Sprintf("%s: events were lost: %v", s.name, err)
			res.Warnings = append(res.Warnings, warning)
			p.notice(warning)
		}
	}

	// A model is told why its command never started, but not twice in one stream.
	agentIsTold := p.mode() == "agent" && res.Verdict == classify.NotStarted && res.Error != ""
	if res.Error != "" && (!agentIsTold || !outputsAreOne()) {
		p.say(res.Error)
	}
	switch {
	case p.mode() == "json":
		p.deliver(res, p.stdout, "report", jsonLine(res))
	case agentIsTold:
		p.deliver(res, p.stdout, "output", []byte(ownLine(res.Error)))
	case p.mode() == "agent":
		p.deliver(res, p.stdout, "output", []byte(res.AgentText()))
	case res.Hint != p.lastHint:
		p.hint(res.Hint)
	}
	for _, s := range p.reports {
		p.deliver(res, s, "report", jsonLine(res))
	}
	if p.on("stats") {
		p.say(statsLine(res))
	}
	_ = p.stderr.flush(p.deadline) // there is nowhere left to tell of that
	return res.ExitCode
}

// deliver writes what the caller asked for. A success of which that is lost is
// memcap's failure, but a reader that has gone away wanted no more.
func (p *printer) deliver(res *supervisor.Result, s *sink, what string, data []byte) {
	s.post(data)
	if err := s.flush(p.deadline); err != nil && !errors.Is(err, syscall.EPIPE) {
		p.say(fmt.Sprintf("%s: the %s was lost: %v; the verdict was %s, with status %d", s.name, what, err, res.Verdict, res.ExitCode))
		res.ExitCode = cmp.Or(res.ExitCode, supervisor.ExitFailure)
	}
}

func outputsAreOne() bool {
	info, err := os.Stderr.Stat()
	return err == nil && isFile(os.Stdout, info)
}

// jsonLine does not go through json.Marshal, which would escape < > and &.
func jsonLine(v json.Marshaler) []byte {
	line, _ := v.MarshalJSON() // strings and integers always marshal
	return append(line, '\n')
}

func statsLine(res *supervisor.Result) string {
	verdict := string(res.Verdict)
	if res.Verdict == classify.OOM {
		verdict += fmt.Sprintf(" (%s, %s)", res.Cause, res.Confidence)
	}
	facts := []string{verdict, fmt.Sprintf("exit %d", res.ExitCode)}
	if res.Verdict != classify.NotStarted {
		peak := "peak unknown"
		if res.Peak != nil {
			peak = "peak " + size.Format(*res.Peak)
		}
		if res.Enforced && res.Limit > 0 {
			peak += " of " + size.Format(res.Limit)
		}
		facts = append(facts, peak, "wall "+res.Wall.Round(time.Millisecond).String())
		if res.CPU != nil {
			facts = append(facts, "cpu "+res.CPU.Round(time.Millisecond).String())
		}
		facts = append(facts, "backend "+string(res.Backend))
	}
	parts := []string{strings.Join(facts, ", ")}
	for _, s := range res.Skipped {
		parts = append(parts, fmt.Sprintf("not %s: %s", s.Backend, s.Reason))
	}
	return strings.ReplaceAll(strings.Join(append(parts, res.Warnings...), "; "), "\n", " ")
}
