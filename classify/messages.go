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
	switch {
	case f.Stdout != f.Stderr:
		if j.failed() && j.signal != sigPIPE {
			j.admit("stdout", f.Stdout.finished())
		}
		j.admit("stderr", f.Stderr.finished())
	case j.signal == sigPIPE:
	case !j.failed() && onlyPrints(f.Command) && !j.addressSpaceFull() && !f.Stderr.finished().namesItself(f.Command):
		// With the streams merged, a log that holds a crash looks like one.
	default:
		j.admit("output", f.Stderr.finished())
	}
}

func (j *judgement) admit(source string, s *Scanner) {
	for k, m := range s.matches {
		after := s.written - m.end
		switch {
		case m.standing == unrelated:
		case m.standing == logged && (source != "stderr" || !j.failed() || after > loggedReach):
		case m.standing == worded && source == "stdout" && after > wordedReach:
		default:
			j.messages[k] = message{source, m.text}
		}
	}
}

// namesItself reports whether a refusal starts with the name of one of the
// command's programs, as in "grep: memory exhausted".
func (s *Scanner) namesItself(command []string) bool {
	name, _, ok := strings.Cut(s.matches[refused].text, ": ")
	return ok && runs(shellWords(command), name) != nil
}

func (j *judgement) said(k kind) bool { return j.messages[k].text != "" }

func (j *judgement) quote(m message) { j.note(m.source, "%s", printable(m.text, 200)) }

// byText weighs a program's own report of a failed allocation.
func (j *judgement) byText() bool {
	f := &j.facts
	limited := f.AddressSpace > 0
	// Where the backend is not known, neither is the absence of RLIMIT_AS.
	maybeLimited := limited || f.Backend == ""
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
	case f.AddressSpace > 0, f.Backend == "", f.Backend == "rlimit", c != nil && c.LocalOOM > 0:
		return CauseLimit
	default:
		return CauseOuter
	}
}
