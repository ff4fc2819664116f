package keeper

import (
	"syscall"
	"time"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/internal/sigset"
)

// Plan is all that the keeper needs to run a command.
type Plan struct {
	// Cgroup, if set, is the command's own.
	Cgroup      string
	Rlimits     []gate.Rlimit
	SealRlimits bool
	// RaiseOOMScore makes the kernel prefer the command to the caller.
	RaiseOOMScore bool
	Ignored       sigset.Set

	// Limit and Swap are enforced by the watch only with Enforce.
	Limit, Swap, AddressSpace int64
	Enforce, Headroom, Thrash bool
	// KillTree, or else the largest process; then, with StopRest, SIGTERM.
	KillTree, StopRest bool
	Timeout, KillAfter time.Duration
	KeepBackground     bool
	// Session reports each kill as an Incident and then forgets it.
	Session bool
	// ReportStops sends a Note when the command is stopped.
	ReportStops bool
	// Lead and TakeTerminal are as in gate.Spec.
	Lead, TakeTerminal bool
	// PoolSlot is the run's place in the ledger of its pool.
	PoolSlot int

	Path, Dir string
	Args, Env []string
}

type orderKind int

const (
	orderClaim   orderKind = iota + 1 // remove Plan.Cgroup at the end
	orderExpect                       // outlast the caller until moved to Unit, if that is set
	orderStart                        // run the Plan
	orderSignal                       // pass Signal on
	orderCancel                       // end the tree
	orderSync                         // answer once all incidents are reported
	orderResumed                      // the caller has dealt with a stop
	orderDetach                       // stay for the background; relay these pairs
)

// order is a message to the keeper. Descriptors may come with it.
type order struct {
	Kind orderKind
	Plan Plan
	Unit string
	// Group is the caller's process group, for the command to join.
	Group int
	// Targets says which of the command's descriptors each passed one becomes.
	Targets []int
	// Withheld are inherited descriptors for the keeper to close.
	Withheld []int
	// Signal goes to the command, or with ToGroup to the group that it is in.
	Signal  syscall.Signal
	ToGroup bool
}

// These mark the descriptors that are not the command's.
const (
	witnessTarget = -2
	poolTarget    = -1
)

// Reason is why the keeper killed.
type Reason string

// The reasons. Those for memory are spelled as the report's causes.
const (
	ForTimeout   Reason = "timeout"
	ForCancel    Reason = "canceled"
	ForLimit     Reason = "limit"
	ForOuter     Reason = "outer"
	ForPool      Reason = "pool"
	ForThrashing Reason = "thrashing"
)

// NoteKind says what a Note is about.
type NoteKind int

// The kinds of Note.
const (
	noteForking NoteKind = iota + 1
	noteStarted
	noteFailed
	Incident // a kill for memory in a session
	Synced
	Stopped // the command was stopped by Signal
	Ended
)

// Note is a message from the keeper. An Incident holds the evidence since the
// one before it, and Ended that since the last.
type Note struct {
	Kind   NoteKind
	PID    int
	Signal syscall.Signal
	// Step and Errno, or else Error, say why the command did not start.
	Step  string
	Errno syscall.Errno
	Error string

	Evidence
	// Status is valid if Exited is set.
	Status syscall.WaitStatus
	Exited bool
	// TimedOut and TreeKilled say what ended the command, whatever came first.
	TimedOut, TreeKilled bool
	// Repeated is set if the Evidence is the last Incident's, which killed the
	// session's own shell.
	Repeated  bool
	Wall, CPU time.Duration
	Leftovers int
	// Lingers is set if the keeper stays for the leftovers.
	Lingers  bool
	Warnings []string
}

// Evidence is what the keeper knows of memory. A zero size is unknown.
type Evidence struct {
	Killed                 Reason
	Counts                 cgroupfs.Counts
	Counted                bool
	Peak, PeakAddressSpace int64
	PeakFromCgroup         bool
	Victims                []Process
	Largest                Process
	// Pool is the one that ran out, and PoolOOM the rise in its cgroup's "oom".
	PoolOOM   int64
	Pool      string
	PoolLimit int64
}

// Process is one process of the tree.
type Process struct {
	PID   int
	Name  string
	Bytes int64
}
