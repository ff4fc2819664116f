// Package pool shares a memory budget among runs, with no daemon.
//
// Three files hold a user's state. The definitions name the pools and their
// limits. The ledger is a table in shared memory with a slot for each live run:
// hosts queue in it, and keepers publish their use in it. The history records
// how runs ended. docs/servers.md describes the formats.
package pool

import (
	"errors"
	"time"
)

// DefaultQueueTimeout is the wait of a [Request] that names none.
const DefaultQueueTimeout = 30 * time.Second

var (
	// ErrQueueTimeout means that a run gave up waiting for room.
	ErrQueueTimeout = errors.New("gave up waiting for room")
	// ErrCanceled means that [Cancel] took a run out of the queue.
	ErrCanceled = errors.New("canceled while waiting for room")
)

// Level is one pool of a nested chain, under its full name.
type Level struct {
	Name  string
	Limit int64
}

// Request asks for a place in a pool.
type Request struct {
	Pool, ID string
	// Program is the command's first word. Only its base name is stored.
	Program string
	// Limit is the run's own ceiling. Without one, its pools' smallest is shown.
	Limit int64
	// Reserve is the memory to wait for. With zero the run waits only for its
	// turn, and if negative it skips the queue.
	Reserve int64
	// Timeout is by default DefaultQueueTimeout. If negative, there is no wait.
	Timeout time.Duration
	// Outer holds the IDs of the runs that this one is nested in.
	Outer []string
	// OnWait is called once, if the run has to wait.
	OnWait func(notice string)
}

// Outcome is how a run, or a command in a shell, ended.
type Outcome struct {
	Verdict, Cause string
	// ExitCode is nil if the command never started, and for an incident.
	ExitCode *int
	Peak     *int64
	Wall     time.Duration
	Backend  string
	// Largest is the name of the largest process.
	Largest string
	// AddressSpace is the most in one process, if the ceiling bounded that too.
	AddressSpace int64
	// Background is set if kept processes live on, and their keeper with them.
	Background bool
	// Recorded is set if the run died of an incident, which stands for its end.
	Recorded bool
}

// Order tells a keeper what the pool wants of its run.
type Order struct {
	// End makes this run the one to end, because Pool has run out of its Limit.
	End   bool
	Pool  string
	Limit int64
	// Cancel passes on a call of [Cancel]. It stays set.
	Cancel bool
	// Next is the latest time for the next sample.
	Next time.Duration
}

// Status is a pool as it stands. Its figures take in the pools inside it.
type Status struct {
	Level
	Use, Reserved                int64
	Running, Waiting, Background int
	// Verdicts counts the runs that have ended since the ledger was made.
	Verdicts map[string]int64
}

// Run is a live run.
type Run struct {
	ID, Pool, Program string
	// State is "waiting", "running" or "background".
	State string
	// PID, Backend and Cgroup are set once the command has started.
	PID             int
	Backend, Cgroup string
	Limit, Reserve  int64
	// Use is nil until the first sample.
	Use *int64
	// Since is when the run began to wait or, after that, to run.
	Since time.Time
}
