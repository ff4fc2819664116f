package classify

// Verdict says how a command ended. Later releases may add values.
type Verdict string

// The verdicts, in the order in which they apply.
const (
	NotStarted Verdict = "not_started"
	Timeout    Verdict = "timeout"
	Canceled   Verdict = "canceled"
	OOM        Verdict = "oom"
	Signaled   Verdict = "signaled"
	Failed     Verdict = "failed"
	OK         Verdict = "ok"
)

// Cause says whose limit an [OOM] was. Later releases may add values.
type Cause string

// The causes. Each calls for a different next step.
const (
	CauseLimit        Cause = "limit"         // the command's own ceiling
	CauseAddressSpace Cause = "address_space" // RLIMIT_AS refused a reservation
	CauseRuntime      Cause = "runtime"       // the program's own heap limit
	CausePool         Cause = "pool"          // the shared budget
	CauseOuter        Cause = "outer"         // the container, an enclosing unit or the machine
	CauseThrashing    Cause = "thrashing"     // stalled at the ceiling with no kernel kill
)

// Confidence says what an [OOM] verdict rests on.
type Confidence string

// The confidences.
const (
	Certain Confidence = "certain" // the run's own counter or kill
	Likely  Confidence = "likely"  // shared counters, exit codes or text
)

// Facts is what is known of one ended command. Every field is optional: a nil
// pointer or a zero size means unknown, or not in force.
type Facts struct {
	// Command is the argument list. It shapes the hint, and tells a program's own
	// message from one that it only shows, as grep does.
	Command []string
	// ExitCode is the command's status, 128+N or -N for signal N.
	ExitCode int
	// Signal is the signal that ended the direct child, if one did.
	Signal int

	// Ended is the supervisor's own first kill (Timeout, Canceled or OOM), or
	// NotStarted. EndedFor is the cause of an OOM kill.
	Ended    Verdict
	EndedFor Cause
	// SentKill is set if the supervisor passed a SIGKILL on for its caller.
	SentKill bool

	// Backend is "cgroup", "systemd", "rlimit", "watch" or "none".
	Backend string
	// Limit is the ceiling in bytes, and LimitSource the setting that gave it:
	// a flag, a variable, a place in a file, or "default".
	Limit       int64
	LimitSource string
	// AddressSpace is the soft RLIMIT_AS that the command started under. Zero is
	// Limit on "rlimit", and a negative value says that there was none.
	AddressSpace int64
	// Peak is the most memory that the tree was seen to use, and
	// PeakAddressSpace the largest address space seen in any one process.
	Peak             int64
	PeakAddressSpace int64
	// Victims are the processes known to have been killed for memory, and
	// Largest the largest process seen, killed or not.
	Victims []Process
	Largest *Process

	// Counters are those of the run's own cgroup.
	Counters *Counters
	// SharedKills is how far the kill counter of the enclosing cgroup, or of
	// the machine, rose during the run. Other processes move it too.
	SharedKills *int64
	// OuterLimit is the smallest limit around the run, and OuterName its owner.
	OuterLimit int64
	OuterName  string
	// Pool is the shared budget that ran out or, failing that, the one that the
	// run counted against, and PoolLimit its size.
	Pool      string
	PoolLimit int64

	// Stdout and Stderr have seen the command's output; nil if it could not be
	// scanned. They are the same Scanner if both went through one pipe.
	Stdout, Stderr *Scanner
}

// Counters are a cgroup's OOM counts.
type Counters struct {
	// LocalOOM is "oom" in memory.events.local: its own limit was hit.
	LocalOOM int64
	// OOM and Kills are "oom" and "oom_kill" in memory.events, which take in
	// any cgroups that the command made below.
	OOM, Kills int64
	// PoolOOM is how far the local "oom" of the run's pools rose meanwhile.
	PoolOOM int64
	// OOMDKills counts kills by systemd-oomd, which the kernel does not see.
	OOMDKills int64
}

// Process is one process of the command's tree.
type Process struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// Evidence is one observation behind a verdict. Detail is not for parsing.
type Evidence struct {
	Source string `json:"source"`
	Detail string `json:"detail"`
}

// Finding is the judgement of one set of [Facts].
type Finding struct {
	Verdict Verdict
	// Cause and Confidence are set for OOM only.
	Cause      Cause
	Confidence Confidence
	Evidence   []Evidence
	// Warnings name a limit as a possible cause where nothing proves it.
	Warnings []string
	// Hint tells a model what to do next. For OOM it starts with "[OOM]".
	Hint string
}
