package classify

import (
	"fmt"

	"github.com/memcap/memcap/internal/size"
)

// Signals have their Linux numbers, wherever the judging is done.
const (
	sigTRAP = 5
	sigABRT = 6
	sigBUS  = 7
	sigKILL = 9
	sigSEGV = 11
	sigPIPE = 13
)

// Judge gives the verdict on one ended command. It leaves the scanners as they
// are, and takes in a last line that has no end.
func Judge(f Facts) Finding {
	j := newJudgement(f)
	switch {
	case f.Ended == OOM:
		j.ownKill()
	case f.Ended != "":
		j.Verdict = f.Ended
	case j.byCounters(), j.byKill(), j.byText(), j.byCrash():
	case f.Signal > 0 || f.ExitCode < 0:
		j.Verdict = Signaled
		j.warn()
	case f.ExitCode != 0:
		j.Verdict = Failed
		j.warn()
	default:
		j.Verdict = OK
	}
	j.Hint = j.hint()
	return j.Finding
}

// A judgement is a Finding in the making.
type judgement struct {
	Finding
	facts Facts
	// signal ended the command or, going by a shell's status, its last child.
	signal int
	// messages are the lines of output that count, by kind.
	messages [kinds]message
	// innerLimit is set if the limit hit was a cgroup of the command's making.
	innerLimit bool
	// refusal is set if an allocation failed, as opposed to a process killed.
	refusal bool
}

func newJudgement(f Facts) *judgement {
	if f.AddressSpace == 0 && f.Backend == "rlimit" {
		f.AddressSpace = f.Limit
	}
	j := &judgement{facts: f, signal: f.Signal}
	switch {
	case f.Signal > 0:
	case f.ExitCode < 0:
		j.signal = -f.ExitCode
	case f.ExitCode > 128 && f.ExitCode <= 128+64:
		j.signal = f.ExitCode - 128
	}
	j.readMessages()
	return j
}

func (j *judgement) oom(cause Cause, confidence Confidence) bool {
	j.Verdict, j.Cause, j.Confidence = OOM, cause, confidence
	return true
}

func (j *judgement) note(source, format string, args ...any) {
	j.Evidence = append(j.Evidence, Evidence{source, fmt.Sprintf(format, args...)})
}

func (j *judgement) ownKill() {
	cause := j.facts.EndedFor
	if cause == "" {
		cause = CauseLimit
	}
	j.note("supervisor", "ended the command for memory (%s)", cause)
	j.oom(cause, Certain)
}

// byCounters reads the run's own cgroup. The kernel counts "oom" where the
// limit is and "oom_kill" where the victim is, whoever's limit it was.
func (j *judgement) byCounters() bool {
	c := j.facts.Counters
	if c == nil {
		return false
	}
	if c.LocalOOM > 0 || c.OOM > 0 || c.Kills > 0 {
		j.note("memory.events", "oom %d, oom_kill %d", max(c.OOM, c.LocalOOM), c.Kills)
	}
	switch {
	case c.Kills > 0 && c.LocalOOM > 0:
		return j.oom(CauseLimit, Certain)
	case c.Kills > 0 && c.PoolOOM > 0:
		j.note("memory.events.local", "the pool's oom rose by %d", c.PoolOOM)
		return j.oom(CausePool, Certain)
	case c.Kills > 0 && c.OOM > 0:
		j.innerLimit = true
		return j.oom(CauseRuntime, Certain)
	case c.Kills > 0:
		return j.oom(CauseOuter, Certain)
	case c.OOMDKills > 0:
		j.note("systemd-oomd", "killed %d processes", c.OOMDKills)
		return j.oom(CauseOuter, Certain)
	}
	return false
}

// byKill weighs a SIGKILL where the run has no counter of its own.
func (j *judgement) byKill() bool {
	f := &j.facts
	said := j.messages[killed]
	if f.Counters != nil || f.SentKill || j.signal != sigKILL && said.text == "" {
		return false
	}
	if f.SharedKills != nil && *f.SharedKills <= 0 {
		j.note("oom_kill", "the enclosing kill counter did not move")
		return false
	}
	if f.SharedKills == nil && !j.failed() {
		return false
	}
	if j.signal == sigKILL {
		j.note("exit", "status 137 (SIGKILL)")
	} else {
		j.quote(said)
	}
	if f.SharedKills != nil {
		j.note("oom_kill", "the enclosing kill counter rose by %d", *f.SharedKills)
	}
	// These backends never have the kernel kill, so the limit was another's. But
	// with no figure from the watch, the kill may have been the watch's own.
	unwatched := f.Peak == 0 && f.SharedKills == nil
	if f.Backend == "rlimit" || f.Backend == "watch" && !unwatched || f.Backend == "none" {
		return j.oom(CauseOuter, Likely)
	}
	return j.oom(CauseLimit, Likely)
}

// byCrash catches a program that used a failed allocation unchecked.
func (j *judgement) byCrash() bool {
	if !j.crashed() || !j.addressSpaceFull() {
		return false
	}
	j.note("address space", "signal %d with %s of %s mapped",
		j.signal, size.Format(j.facts.PeakAddressSpace), size.Format(j.facts.AddressSpace))
	j.refusal = true
	return j.oom(CauseLimit, Likely)
}

// warn names RLIMIT_AS where it may have caused a failure and left no trace.
func (j *judgement) warn() {
	f := &j.facts
	if f.AddressSpace <= 0 {
		return
	}
	limit := "the " + size.Format(f.AddressSpace) + " address-space limit (RLIMIT_AS)"
	switch {
	case j.crashed():
		j.Warnings = append(j.Warnings, "the command crashed under "+limit+
			"; if it does not check its allocations, that limit may be the cause")
	case f.Backend == "rlimit" && f.Stderr == nil && (j.signal == 0 || j.signal == sigABRT || j.signal == sigTRAP):
		j.Warnings = append(j.Warnings, "the command failed and its output could not be scanned; "+
			limit+" is a possible cause")
	}
}

func (j *judgement) failed() bool { return j.facts.ExitCode != 0 || j.signal != 0 }

func (j *judgement) crashed() bool { return j.signal == sigSEGV || j.signal == sigBUS }

// addressSpaceFull reports whether a process was seen close to RLIMIT_AS.
func (j *judgement) addressSpaceFull() bool {
	return near(j.facts.PeakAddressSpace, j.facts.AddressSpace)
}

// near reports whether use is within a tenth of a limit that is in force.
func near(use, limit int64) bool { return limit > 0 && use >= limit-limit/10 }
