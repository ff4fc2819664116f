package supervisor

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/stream"
)

const defaultKillAfter = 2 * time.Second

// run is the state of one Cmd, from Start on.
type run struct {
	// cmd is a copy, with the defaults filled in.
	cmd Cmd
	res *Result
	err error
	log *stream.Log
	// pid is set once the command has started, and done closed when res is whole.
	pid  int
	done chan struct{}

	events sync.Mutex
	platform
}

// Run is Start and then Wait.
func (c *Cmd) Run(ctx context.Context) (*Result, error) {
	if err := c.Start(ctx); errors.Is(err, errStarted) {
		return unstarted(err), err
	}
	return c.Wait()
}

var (
	errStarted    = errors.New("the command was started already; make a new Cmd")
	errNotStarted = errors.New("the command has not been started; call Start first")
)

// Start starts the command, after any wait for room in its pool. If it fails,
// Wait returns the same error with a Result, whose verdict is
// [classify.NotStarted] if the command has certainly not run.
// Cancelling ctx ends the tree, with the verdict [classify.Canceled].
func (c *Cmd) Start(ctx context.Context) error {
	if c.run != nil {
		return errStarted
	}
	r := &run{cmd: *c, res: &Result{ID: newID(), Pool: c.Pool}, done: make(chan struct{})}
	c.run = r
	err := r.cmd.check()
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		r.fillDefaults()
		err = r.start(ctx)
	}
	if err != nil {
		if r.res.Verdict == "" {
			r.res.Verdict = classify.NotStarted
		}
		r.res.ExitCode, r.res.Enforced = exitStatus(err), false
		r.res.agentText = err.Error() + "\n"
		r.finish(err)
		return err
	}
	return nil
}

// Wait waits until the command has ended and its output is delivered. The
// Result is never nil. An error means that memcap could not do its job: the
// command did not start, Stdin or a writer failed, or the keeper was killed.
// Errors for a missing program match [os/exec.ErrNotFound] or [io/fs.ErrNotExist].
func (c *Cmd) Wait() (*Result, error) {
	if c.run == nil {
		return unstarted(errNotStarted), errNotStarted
	}
	<-c.run.done
	return c.run.res, c.run.err
}

// PID returns the command's process ID, or zero if it has not started.
func (c *Cmd) PID() int {
	if c.run == nil {
		return 0
	}
	return c.run.pid
}

// Signal sends sig to the command itself, not to its descendants. After the
// command's end it returns [os.ErrProcessDone].
func (c *Cmd) Signal(sig os.Signal) error {
	if c.PID() == 0 {
		return errNotStarted
	}
	return c.run.signal(sig)
}

func unstarted(err error) *Result {
	return &Result{Verdict: classify.NotStarted, ExitCode: ExitFailure, Error: err.Error()}
}

func newID() string {
	const alphabet = "abcdefghjkmnpqrstuvwxyz023456789"
	id, bits := make([]byte, backend.IDLength), rand.Uint64()
	for i := range id {
		id[i], bits = alphabet[bits%32], bits/32
	}
	return string(id)
}

func (r *run) fillDefaults() {
	c := &r.cmd
	if c.Env == nil {
		c.Env = os.Environ()
		if c.Dir != "" {
			dir, _ := filepath.Abs(c.Dir)
			c.Env = append(c.Env, "PWD="+dir)
		}
	}
	if c.Fallback == Auto {
		c.Fallback = Rlimit
	}
	if c.KillAfter == 0 {
		c.KillAfter = defaultKillAfter
	}
	if c.OnOOM == "" {
		if c.OnOOM = KillTree; c.Session {
			c.OnOOM = KillProcess
		}
	}
	if c.Log != nil {
		r.log = &stream.Log{To: c.Log}
	}
	r.res.Limit, r.res.LimitSource = max(c.Limits.Memory, 0), c.Limits.Source
}

func (r *run) newTap() *stream.Tap {
	tap := &stream.Tap{Log: r.log}
	if r.cmd.MaxOutput > 0 {
		tap.Capture = classify.NewCapture(r.cmd.MaxOutput)
	}
	return tap
}

func (r *run) emit(e Event) {
	if r.cmd.OnEvent == nil {
		return
	}
	r.events.Lock()
	defer r.events.Unlock()
	if e.ID, e.Time = r.res.ID, time.Now(); r.pid != 0 {
		e.PID, e.Backend = r.pid, r.res.Backend
	}
	r.cmd.OnEvent(e)
}

// notice is a warning that a person should see as it happens.
func (r *run) notice(messages ...string) {
	for _, message := range messages {
		r.res.Warnings = append(r.res.Warnings, message)
		r.emit(Event{Kind: EventNotice, Message: message})
	}
}

func (r *run) finish(err error) {
	if r.err = err; err != nil {
		r.res.Error = err.Error()
	}
	r.res.captured = r.cmd.MaxOutput > 0
	r.release()
	r.emit(Event{Kind: EventFinished, Result: r.res})
	close(r.done)
}
