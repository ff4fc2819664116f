package supervisor

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/keeper"
	"github.com/memcap/memcap/internal/stream"
)

const (
	// syncDeadline bounds how long output waits for a keeper that is busy.
	syncDeadline = time.Second
	// A hint waits for a crash dump to pause for dumpPause, up to dumpDeadline.
	dumpPause    = 20 * time.Millisecond
	dumpDeadline = 80 * time.Millisecond
)

// session turns each memory failure in a long-lived shell into one event.
type session struct {
	run   *run
	began time.Time
	// highest is the evidence of the kill with the highest peak.
	highest keeper.Evidence
	// asking lets one relay at a time wait for an answer.
	asking sync.Mutex
	answer chan struct{}
	// over is closed when the keeper has no more to say.
	over chan struct{}

	// held is a finding whose crash dump is still passing.
	holding   sync.Mutex
	held      classify.Finding
	heldUntil time.Time
	timer     *time.Timer
}

func newSession(r *run) *session {
	return &session{run: r, began: time.Now(), answer: make(chan struct{}, 1), over: make(chan struct{})}
}

// catchUp holds output back until every kill so far has had its event, so that
// a hint comes before the end marker of the command that it is about.
func (s *session) catchUp() {
	s.asking.Lock()
	defer s.asking.Unlock()
	select {
	case <-s.answer: // one that came too late
	default:
	}
	if s.run.keeper.Sync() != nil {
		return
	}
	select {
	case <-s.answer:
	case <-s.over:
	case <-time.After(syncDeadline):
	}
}

func (s *session) synced() {
	select {
	case s.answer <- struct{}{}:
	default:
	}
}

// incident reports a kill.
func (s *session) incident(e *keeper.Evidence) {
	facts := s.facts(e)
	facts.ExitCode = ExitOOM
	if e.Peak > s.highest.Peak {
		s.highest = *e
	}
	s.report(classify.Judge(facts), facts.Victims, e)
}

// checkText reports a refused allocation, which only the program itself tells of.
func (s *session) checkText(tap *stream.Tap) {
	var finding classify.Finding
	tap.Inspect(func(scanner *classify.Scanner) {
		if !scanner.Found() {
			return
		}
		if tap == s.run.stdio.Stderr {
			facts := s.facts(new(keeper.Evidence))
			facts.Stderr = scanner
			finding = classify.Judge(facts)
		}
		scanner.Reset()
	})
	if tap != s.run.stdio.Stderr {
		return
	}
	s.holding.Lock()
	defer s.holding.Unlock()
	if finding.Verdict == classify.OOM {
		s.report(s.held, nil, new(keeper.Evidence))
		if s.held = (classify.Finding{}); opensDump(finding) {
			s.held, s.heldUntil = finding, time.Now().Add(dumpDeadline)
		} else {
			s.report(finding, nil, new(keeper.Evidence))
		}
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	if s.held.Verdict != "" {
		s.timer = time.AfterFunc(min(dumpPause, time.Until(s.heldUntil)), s.flush)
	}
}

// opensDump reports whether the message is Go's or V8's, which a dump follows.
func opensDump(f classify.Finding) bool {
	return slices.ContainsFunc(f.Evidence, func(e classify.Evidence) bool {
		return strings.Contains(strings.ToLower(e.Detail), "fatal error") || strings.Contains(e.Detail, "runtime:")
	})
}

func (s *session) flush() {
	s.holding.Lock()
	defer s.holding.Unlock()
	s.report(s.held, nil, new(keeper.Evidence))
	s.held = classify.Finding{}
}

func (s *session) facts(e *keeper.Evidence) classify.Facts {
	facts := s.run.facts(e)
	// Neither the shell's arguments nor a counter since its start say anything
	// of one command.
	facts.Command, facts.SharedKills = nil, new(int64)
	return facts
}

func (s *session) report(finding classify.Finding, victims []classify.Process, e *keeper.Evidence) {
	if finding.Verdict != classify.OOM {
		return
	}
	s.run.emitOOM(finding, victims)
	if s.run.ticket != nil {
		s.run.recordIncident(finding, e, time.Since(s.began))
	}
}
