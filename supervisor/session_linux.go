package supervisor

import (
	"sync"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/keeper"
	"github.com/memcap/memcap/internal/stream"
)

// syncDeadline bounds how long output waits for a keeper that is busy.
const syncDeadline = time.Second

// session turns each memory failure in a long-lived shell into one event.
type session struct {
	run *run
	// asking lets one relay at a time wait for an answer.
	asking sync.Mutex
	answer chan struct{}
	// over is closed when the keeper has no more to say.
	over chan struct{}
}

func newSession(r *run) *session {
	return &session{run: r, answer: make(chan struct{}, 1), over: make(chan struct{})}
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
	s.report(classify.Judge(facts), facts.Victims)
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
	s.report(finding, nil)
}

func (s *session) facts(e *keeper.Evidence) classify.Facts {
	facts := s.run.facts(e)
	// Neither the shell's arguments nor a counter since its start say anything
	// of one command.
	facts.Command, facts.SharedKills = nil, new(int64)
	return facts
}

func (s *session) report(finding classify.Finding, victims []classify.Process) {
	if finding.Verdict == classify.OOM {
		s.run.emitOOM(finding, victims)
	}
}
