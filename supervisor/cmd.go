package supervisor

import (
	"io"
	"os"
	"time"
)

// Backend names a way to hold the ceiling.
type Backend string

// The backends, best first. [Auto] and [Fail] are choices, never results.
const (
	Auto    Backend = ""        // the best that can be had
	Cgroup  Backend = "cgroup"  // a child of a delegated cgroup v2
	Systemd Backend = "systemd" // a transient scope
	Rlimit  Backend = "rlimit"  // RLIMIT_AS on each process, and the tree watch
	Watch   Backend = "watch"   // the tree watch alone
	None    Backend = "none"    // nothing is enforced
	Fail    Backend = "fail"    // as a Fallback: do not start the command
)

// OOMPolicy says what a kill for memory takes with it.
type OOMPolicy string

// The policies.
const (
	KillTree    OOMPolicy = "tree"    // the whole command
	KillProcess OOMPolicy = "process" // its largest process alone
	KillAndStop OOMPolicy = "stop"    // its largest process, then SIGTERM to the rest, as systemd's OOMPolicy=stop
)

// Values for a limit, where zero means something else.
const (
	Unlimited = -1
	NoSwap    = -2
)

// Limits are the resources that a command's whole tree may use. Sizes are in
// bytes. A limit that the backend in use can't honour is named in a warning.
type Limits struct {
	// Memory is the ceiling, at least 4 MiB. [Unlimited] only measures, and so
	// does zero, except that in a pool it is the pool's limit.
	Memory int64
	// Source names the setting that gave Memory, for the report and the hint.
	Source string
	// Swap is allowed on top of Memory. Zero is [NoSwap] under a ceiling, and
	// [Unlimited] without one.
	Swap int64
	// AddressSpace and AddressSpaceHard set the soft and the hard RLIMIT_AS on
	// any backend. If zero, AddressSpace is Memory on [Rlimit] and inherited
	// elsewhere, and AddressSpaceHard is AddressSpace. [Unlimited] leaves the
	// inherited hard limit, above which neither ever goes.
	AddressSpace, AddressSpaceHard int64

	// MemoryHigh is where the kernel starts to throttle. Like the fields below
	// it needs [Cgroup] or [Systemd], and zero leaves it unset.
	MemoryHigh int64
	// Tasks bounds the number of processes and threads.
	Tasks int64
	// CPUQuota is the CPU time allowed per second of wall time.
	CPUQuota time.Duration
	// CPUWeight is the share of a busy CPU, from 1 to 10000; 100 is usual.
	CPUWeight int64
}

// Unit describes the scope on the [Systemd] backend. If any field is set,
// automatic selection tries that backend first.
type Unit struct {
	// Name is the scope's name, by default memcap-ID.scope.
	Name string
	// Slice is the slice to put it in, by default the manager's choice.
	Slice string
	// Description is what systemctl shows for it.
	Description string
	// Manager is "user" or "system". The default is the system's for root and
	// the user's for everyone else.
	Manager string
}

// Cmd is a command to be run once under a ceiling. Its fields must not change
// after Start. Separate Cmds may be used concurrently.
type Cmd struct {
	// Args is the program and its arguments. A program without a slash is
	// looked up in the PATH of the command's environment, as a shell would.
	Args []string
	// Path, if set, is the program in place of Args[0], which is then only the
	// name that the program is given.
	Path string
	// Env is the command's environment; nil means the caller's. On Linux,
	// MEMCAP_RUN is added: the IDs of the runs that it is in, outermost first,
	// with colons between.
	Env []string
	// Dir is the working directory; empty means the caller's.
	Dir string

	// Stdin, Stdout and Stderr are as in os/exec: nil is empty, or discards.
	// Terminals and regular files are handed to the command as they are. Other
	// output is relayed, and scanned on the way; if Stdout and Stderr are the
	// same, through one pipe, which keeps their order. A writer that blocks past
	// a timeout or a cancellation may be left in that one Write.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// ExtraFiles become descriptors 3 and up; a nil entry is left alone. The
	// caller's descriptors that lack close-on-exec are inherited too.
	ExtraFiles []*os.File
	// MaxOutput, if not zero, keeps up to this many bytes of output in the
	// Result, ready for a model: see [Result.Stdout] and [Result.AgentText].
	// With it or with Log, terminals and files are relayed too.
	MaxOutput int
	// Log receives every byte of both outputs. If it fails, the command goes
	// on and the Result has a warning.
	Log io.Writer

	Limits Limits
	// Backend forces one backend: if it can't be had, the command never starts.
	Backend Backend
	// Fallback follows Cgroup and Systemd in automatic selection: Rlimit (the
	// default), Watch, None or Fail.
	Fallback Backend
	// CgroupParent is a cgroup v2 directory, free of processes, to make the
	// run's cgroup in. If it is unfit, the command never starts.
	CgroupParent string
	Unit         Unit

	// Timeout, if not zero, sends the tree SIGTERM, as a cancelled context
	// does. SIGKILL follows after KillAfter: by default 2s, if negative at once.
	Timeout, KillAfter time.Duration
	// OnOOM is by default KillTree, or KillProcess in a Session.
	OnOOM OOMPolicy
	// KeepBackground leaves the command's background processes running, still
	// capped. Their later output reaches Stdout and Stderr if those are files.
	KeepBackground bool
	// Session marks a long-lived shell. Each time a command in it runs out of
	// memory there is an event with a hint, and the evidence is then forgotten,
	// so the Result describes only how the shell itself ended, and the highest peak.
	Session bool
	// NoHeadroom stops memcap from ending the command, on Rlimit and Watch,
	// when the enclosing container is about to run out of memory.
	NoHeadroom bool
	// AllowThrashing lets a command stay stalled at its ceiling.
	AllowThrashing bool

	// Pool names a shared budget to count against.
	Pool string
	// Reserve is the memory to wait for in the Pool. Zero means a quarter of
	// Limits.Memory, and without that only a turn in the queue. A negative
	// value skips the queue, as a Session does by default.
	Reserve int64
	// QueueTimeout bounds that wait: by default 30s, if negative no wait at all.
	QueueTimeout time.Duration

	// OnEvent, if set, is called for each event, one call at a time. Relayed
	// output waits while it runs.
	OnEvent func(Event)

	// Standalone declares that the calling process exists only to run this
	// command, as the memcap binary does. It then passes signals
	// on to the command and may move to a leaf of a delegated cgroup that it is
	// alone in; it restores the terminal after a kill.
	Standalone bool
	// KeeperPath names a memcap binary of the same version, to run as the
	// keeper in place of a second copy of the calling program.
	KeeperPath string

	run *run
}

// Command returns a Cmd that runs the named program with the given arguments.
func Command(name string, arg ...string) *Cmd {
	return &Cmd{Args: append([]string{name}, arg...)}
}
