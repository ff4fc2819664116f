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
	"github.com/memcap/memcap/internal/size"
	"github.com/memcap/memcap/supervisor"
)

// A printer writes all that memcap itself has to say of one run.
type printer struct {
	settings        []supervisor.Setting
	reports, events []*sink

	session  bool
	lastHint string
	lost     []string // notes on event sinks that failed
}

// newPrinter opens the side channels. With an error it has those that opened.
func newPrinter(settings []supervisor.Setting) (*printer, error) {
	outliveBrokenPipes()
	p := &printer{settings: settings}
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
	cmd.OnEvent, p.session = p.event, cmd.Session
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
		cmd.Log = log.file
	}
	return err
}

func (p *printer) event(e supervisor.Event) {
	if e.Kind == supervisor.EventNotice {
		p.notice(e.Message)
		return
	}
	if e.Kind == supervisor.EventOOM && p.session {
		p.hint(e.Message)
	}
	p.events = slices.DeleteFunc(p.events, func(s *sink) bool {
		err := s.write(jsonLine(e))
		if err != nil {
			p.lost = append(p.lost, fmt.Sprintf("%s: events are being lost: %v", s.name, err))
			p.notice(p.lost[len(p.lost)-1])
		}
		return err != nil
	})
}

func (p *printer) notice(message string) {
	if !p.on("quiet") {
		say(message)
	}
}

func (p *printer) hint(hint string) {
	if p.lastHint = hint; hint != "" && !p.on("quiet") {
		_, _ = os.Stderr.WriteString(hint + "\n")
	}
}

// finish prints the result, and returns the status to exit with. A success
// whose report or output was lost is memcap's failure; a reader that has gone
// away lost nothing that it wanted.
func (p *printer) finish(res *supervisor.Result) int {
	res.Warnings = append(res.Warnings, p.lost...)
	// A model is told why its command never started, but not twice in one stream.
	agentIsTold := p.mode() == "agent" && res.Verdict == classify.NotStarted
	if res.Error != "" && (!agentIsTold || !outputsAreOne()) {
		say(res.Error)
	}
	deliver := func(s *sink, what string, data []byte) {
		if err := s.write(data); err != nil && !errors.Is(err, syscall.EPIPE) {
			say(fmt.Sprintf("%s: the %s was lost: %v; the verdict was %s, with status %d", s.name, what, err, res.Verdict, res.ExitCode))
			res.ExitCode = cmp.Or(res.ExitCode, supervisor.ExitFailure)
		}
	}
	stdout := &sink{file: os.Stdout, name: "stdout"}
	switch p.mode() {
	case "json":
		deliver(stdout, "report", jsonLine(res))
	case "agent":
		text := res.AgentText()
		if agentIsTold && res.Error != "" {
			text = ownLine(res.Error)
		}
		deliver(stdout, "output", []byte(text))
	default:
		if res.Hint != p.lastHint {
			p.hint(res.Hint)
		}
	}
	for _, s := range p.reports {
		deliver(s, "report", jsonLine(res))
	}
	if p.on("stats") {
		say(statsLine(res))
	}
	return res.ExitCode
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
