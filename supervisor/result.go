package supervisor

import (
	"time"

	"github.com/memcap/memcap/classify"
)

// The exit statuses that memcap gives in place of the command's own.
const (
	ExitQueueTimeout  = 75
	ExitTimeout       = 124
	ExitFailure       = 125
	ExitNotExecutable = 126
	ExitNotFound      = 127
	ExitOOM           = 137
)

// Result says how a run ended. It marshals to and from the JSON report, in
// which what is empty or nil here is null.
type Result struct {
	ID         string
	Verdict    classify.Verdict
	Cause      classify.Cause
	Confidence classify.Confidence
	// ExitCode is the status that the memcap binary would exit with.
	ExitCode int
	// Signal names the signal that ended the direct child, such as "SIGKILL".
	Signal string

	// Backend is empty if none was chosen.
	Backend Backend
	// Enforced reports whether a ceiling was in force.
	Enforced bool
	// Limit is the ceiling in force in bytes, and zero if there was none.
	Limit       int64
	LimitSource string
	Pool        string

	// Peak is in bytes. PeakSource is "cgroup", which includes page cache, or
	// "sampled". Peak and CPU are nil if unknown.
	Peak       *int64
	PeakSource string
	Wall       time.Duration
	CPU        *time.Duration

	// Scanned reports whether both outputs were searched for failures.
	Scanned bool
	Victims []classify.Process
	// Leftovers counts the processes that outlived the command. They have been
	// ended, unless KeepBackground was set.
	Leftovers int
	Evidence  []classify.Evidence
	// Skipped says why each better backend was passed over.
	Skipped []Skipped
	// Warnings holds all notes on the run, those sent as notices included.
	Warnings []string
	// Hint tells a model what to do next. For an OOM it starts with "[OOM]".
	Hint string
	// Error is the text of the error that came with this Result.
	Error string

	// Stdout and Stderr are set with [Cmd.MaxOutput]: valid UTF-8, cut to head
	// and tail, and after an OOM with crash dumps shrunk.
	Stdout, Stderr string

	captured  bool
	agentText string
}

// AgentText returns, with [Cmd.MaxOutput], what a model should read: the hint
// first, then the bounded output.
func (r *Result) AgentText() string { return r.agentText }

// Skipped is a backend that was passed over.
type Skipped struct {
	Backend Backend `json:"backend"`
	Reason  string  `json:"reason"`
	Remedy  string  `json:"remedy"`
}

// EventKind says what an [Event] is about. Later releases may add values.
type EventKind string

// The kinds of event.
const (
	// EventNotice is a line that a person should see: a wait in a queue, a
	// limit that can't be honoured, ended leftovers, "not enforced".
	EventNotice EventKind = "notice"
	// EventStarted follows the command's exec.
	EventStarted EventKind = "started"
	// EventOOM comes once for each incident in a Session, and otherwise once,
	// before EventFinished, if the verdict is OOM.
	EventOOM EventKind = "oom"
	// EventFinished comes last, also for a command that never started.
	EventFinished EventKind = "finished"
)

// Event is something that happened during a run. It marshals to and from one
// line of the event log.
type Event struct {
	Kind EventKind
	ID   string
	Time time.Time
	// PID and Backend are set from EventStarted on.
	PID     int
	Backend Backend
	// Message is set for EventNotice.
	Message string
	// Hint, Cause, Confidence and Victims are set for EventOOM.
	Hint       string
	Cause      classify.Cause
	Confidence classify.Confidence
	Victims    []classify.Process
	// Result is set for EventFinished.
	Result *Result
}
