// Package backend is what the backends have in common. A backend arranges for
// a ceiling to be held; it knows of no other backend and decides no verdict.
package backend

import (
	"context"
	"fmt"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/memcap/memcap/internal/pool"
)

// IDLength is the length of a run's ID.
const IDLength = 8

// KeeperLeaf is where the keeper lives in the scope of a run.
const KeeperLeaf = "/keeper"

// Backend is one way to hold a ceiling.
type Backend interface {
	// Prepare runs before the command starts. After an error, which is best an
	// *Unavailable, nothing is left that the keeper's end would not remove.
	Prepare(context.Context, *Request) (*Setup, error)
}

// Request is what a run asks of a backend. A zero limit is not set.
type Request struct {
	ID string
	// Swap comes on top of Memory, and is left alone if negative.
	Memory, Swap, MemoryHigh int64
	Tasks, CPUWeight         int64
	// CPUQuota is in microseconds per second.
	CPUQuota int64
	// GroupKill makes a kill for memory take the whole command.
	GroupKill bool
	// Pools are the budgets to count against, outermost first.
	Pools []pool.Level

	// Insist is set if the run may leave a cgroup that has a limit, taking the
	// limit along. Forced is set if no other backend will be tried.
	Insist, Forced bool
	// Keeper is the pid of the process that will start the command, and Movable
	// lists all that may move within a unit.
	Keeper  int
	Movable []int
	// Helpers starts and lists the processes that go with the keeper to another unit.
	Helpers func() []int
	// Claim hands a cgroup that is about to be made to the keeper, to remove.
	Claim func(dir string) error
	// Expect tells the keeper of a unit that it is about to be moved to, or with
	// no name that the move is over.
	Expect func(unit string)
}

// Setup is what the keeper must do for the ceiling to hold.
type Setup struct {
	// Cgroup is the directory that the command starts in.
	Cgroup  string
	Rlimits []specs.POSIXRlimit
	// Watch makes the keeper enforce the ceiling by sampling.
	Watch bool
	// Memory is the ceiling, if it had to be lower than asked.
	Memory int64
	// Warnings name what could not be honoured.
	Warnings []string
	// Undo, if set, is called once the keeper has ended.
	Undo func()
}

// Unavailable says why a backend can't serve, and what would change that.
type Unavailable struct {
	Reason, Remedy string
	// KeeperMoved is set if the keeper is now in a cgroup where no other
	// backend may use it.
	KeeperMoved bool
	// Misuse is set if a setting is wrong, which no fallback may hide.
	Misuse bool
}

func (e *Unavailable) Error() string { return e.Reason + "; " + e.Remedy }

// Refuse returns an Unavailable whose reason is formatted.
func Refuse(remedy, format string, args ...any) *Unavailable {
	return &Unavailable{Reason: fmt.Sprintf(format, args...), Remedy: remedy}
}

// AskManager reports whether the user's systemd manager has delegated a unit.
type AskManager func(ctx context.Context, unit string) (bool, error)

// MakeCgroup makes the run's cgroup, with its limits, in a parent that is ours
// and holds no process.
type MakeCgroup func(parent string, req *Request) (*Setup, error)

// Unit is what the user chose for a scope; see supervisor.Unit.
type Unit struct {
	Name, Slice, Description, Manager string
}
