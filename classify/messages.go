package classify

import "strings"

// How many bytes of output may follow a line that is less than a signature. A
// program that goes on for longer did not die of it.
const (
	loggedReach = 2 // its own line end
	wordedReach = 4 << 10
)

// A message is a matched line that counts as evidence.
type message struct{ source, text string }

// readMessages keeps the matches that count, given where they were printed and
// how the command ended.
func (j *judgement) readMessages() {
	f := &j.facts
	stdout, stderr := f.Stdout.finished(), f.Stderr.finished()
	if stdout.matches == [kinds]match{} && stderr.matches == [kinds]match{} {
		return
	}
	p := provenanceOf(f.Command)
	if f.Stdout == f.Stderr {
		if j.signal != sigPIPE {
			j.admit("output", stderr, &p)
		}
		return
	}
	if j.failed() && j.signal != sigPIPE && (!p.passesOn || p.errToOut) {
		j.admit("stdout", stdout, &p)
	}
	if !p.outToErr {
		p = provenance{} // nothing but the programs' own words is on stderr
	}
	j.admit("stderr", stderr, &p)
}

func (j *judgement) admit(source string, s *Scanner, p *provenance) {
	// A client that shows logs fails in the words that the logs may hold, so
	// there only a clean exit speaks against the message.
	shown := (p.onlyViewers || p.onlyLogs && !j.failed()) && !j.addressSpaceFull()
	for k, m := range s.matches {
		after := s.written - m.end
		counted := kind(k) == killed && j.facts.SharedKills != nil
		switch {
		case m.standing == unrelated:
		case shown && !counted && !p.signs(m.text):
		case p.fetchesLogs && among(foreignRuntimes, m.program):
		case m.standing == logged && (source == "stdout" || !j.failed() || after > loggedReach):
		case m.standing == logged && source == "output" && !isLogRecord(lowerASCII(m.text)):
		case m.standing == worded && source == "stdout" && after > wordedReach:
		default:
			j.messages[k] = message{source, m.text}
		}
	}
}

func (j *judgement) said(k kind) bool { return j.messages[k].text != "" }

func (j *judgement) quote(m message) { j.note(m.source, "%s", printable(m.text, 200)) }

// byText weighs a program's own report of a failed allocation.
func (j *judgement) byText() bool {
	f := &j.facts
	limited := f.AddressSpace > 0
	// Where the backend is not known, neither is the absence of RLIMIT_AS.
	maybeLimited := limited || f.AddressSpace == 0 && f.Backend == ""
	if (!j.failed() || j.signal == sigPIPE) && !limited {
		return false
	}
	var k kind
	var cause Cause
	switch {
	case j.said(reserved) && maybeLimited:
		k, cause = reserved, CauseAddressSpace
	case j.said(reserved):
		k, cause = reserved, j.refuser()
	case j.said(heapLimit) && (near(f.Peak, f.Limit) || j.v8Starved()):
		k, cause = heapLimit, CauseLimit
	case j.said(heapLimit):
		k, cause = heapLimit, CauseRuntime
	case j.said(refused) && j.said(startingUp) && maybeLimited:
		k, cause = refused, CauseAddressSpace
	case j.said(refused):
		k, cause = refused, j.refuser()
	case j.said(unmapped) && maybeLimited:
		k, cause = unmapped, CauseAddressSpace
	default:
		return false
	}
	j.quote(j.messages[k])
	j.refusal = true
	return j.oom(cause, Likely)
}

// v8Starved reports whether V8 blames its heap limit for what RLIMIT_AS did, as
// it does when a collection cannot map a page. It maps 700 MiB before any work.
func (j *judgement) v8Starved() bool {
	f := &j.facts
	return strings.Contains(j.messages[heapLimit].text, "JavaScript heap") &&
		(j.addressSpaceFull() || f.AddressSpace > 0 && f.AddressSpace <= 1<<30) &&
		!strings.Contains(strings.ReplaceAll(strings.Join(f.Command, " "), "_", "-"), "-max-old-space-size")
}

// refuser says whose limit refused an allocation. A cgroup or the watch kills
// and does not refuse, which leaves the machine's overcommit check.
func (j *judgement) refuser() Cause {
	f := &j.facts
	switch c := f.Counters; {
	case f.AddressSpace > 0, f.AddressSpace == 0 && (f.Backend == "" || f.Backend == "rlimit"), c != nil && c.LocalOOM > 0:
		return CauseLimit
	default:
		return CauseOuter
	}
}
