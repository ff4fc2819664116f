//go:build !linux

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/sigset"
	"github.com/memcap/memcap/internal/stream"
)

// platform runs the command through os/exec, with no ceiling and no keeper:
// only the direct child is signalled.
type platform struct {
	process *exec.Cmd
	signals chan os.Signal
}

var errTimeout = errors.New("timed out")

// Delegate fails on this system, which has no cgroups.
func Delegate() error {
	return fmt.Errorf("%s has no cgroups; start the agent directly", runtime.GOOS)
}

func (r *run) start(ctx context.Context) error {
	c := &r.cmd
	if c.Backend != Auto && c.Backend != None || c.Backend == Auto && c.Fallback == Fail || c.Pool != "" {
		return fmt.Errorf("no ceiling can be enforced on %s; use the backend none and no pool, or run on Linux", runtime.GOOS)
	}
	if c.Backend == Auto {
		for _, name := range []Backend{Cgroup, Systemd, Rlimit} {
			r.res.Skipped = append(r.res.Skipped, Skipped{name, "not available on " + runtime.GOOS, "run on Linux"})
		}
	}
	r.res.Backend = None
	r.noticeUnhonoured()
	if c.Limits.AddressSpace > 0 {
		r.notice("the address-space limit is not enforced on " + runtime.GOOS)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	p := exec.CommandContext(ctx, c.program())
	p.Args = c.Args
	p.Env, p.Dir, p.Stdin, p.ExtraFiles, p.WaitDelay = c.Env, c.Dir, c.Stdin, c.ExtraFiles, max(c.KillAfter, 1)
	p.Cancel = func() error {
		if runtime.GOOS == "windows" {
			return p.Process.Kill()
		}
		return p.Process.Signal(syscall.SIGTERM)
	}
	var stdout, stderr *stream.Tap
	if p.Stdout, stdout = r.tapped(c.Stdout); stream.Same(c.Stdout, c.Stderr) {
		p.Stderr, stderr = p.Stdout, stdout
	} else {
		p.Stderr, stderr = r.tapped(c.Stderr)
	}
	began := time.Now()
	if err := p.Start(); err != nil {
		cancel(nil)
		return newProgramError(c.program(), err)
	}
	r.process, r.pid = p, p.Process.Pid
	if c.Standalone {
		r.passSignals()
	}
	r.emit(Event{Kind: EventStarted})
	go func() {
		defer cancel(nil)
		if c.Timeout > 0 {
			defer time.AfterFunc(c.Timeout, func() { cancel(errTimeout) }).Stop()
		}
		err := p.Wait()
		if p.ProcessState == nil {
			r.res.Verdict, r.res.ExitCode = classify.Failed, ExitFailure
			r.finish(err)
			return
		}
		r.res.Wall = time.Since(began)
		facts := r.facts(context.Cause(ctx))
		if _, exited := errors.AsType[*exec.ExitError](err); exited || errors.Is(err, exec.ErrWaitDelay) || ctx.Err() != nil {
			err = nil
		} else if err != nil { // os/exec tells of this only if the command succeeded
			facts.ExitCode, r.res.ExitCode = ExitFailure, ExitFailure
			err = fmt.Errorf("the command's input or output was lost: %w; mend that and run it again", err)
		}
		r.conclude(facts, stdout, stderr, false)
		r.finish(err)
	}()
	return nil
}

// tapped leaves files alone, unless the output is to be kept.
func (r *run) tapped(dest io.Writer) (io.Writer, *stream.Tap) {
	if _, isFile := dest.(*os.File); isFile && r.cmd.MaxOutput == 0 && r.log == nil {
		return dest, nil
	}
	tap := r.newTap()
	if dest == nil {
		return tap, tap
	}
	return io.MultiWriter(tap, dest), tap
}

// passSignals leaves Ctrl-C to the terminal, which sends it to the command too.
func (r *run) passSignals() {
	r.signals = make(chan os.Signal, 1)
	signal.Notify(r.signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		for sig := range r.signals {
			if sig != os.Interrupt {
				_ = r.signal(sig)
			}
		}
	}()
}

func (r *run) facts(cause error) classify.Facts {
	state, facts := r.process.ProcessState, r.baseFacts()
	r.res.CPU = new(state.UserTime() + state.SystemTime())
	facts.ExitCode = state.ExitCode()
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		facts.Signal, facts.ExitCode = int(status.Signal()), 128+int(status.Signal())
		r.res.Signal = sigset.Name(status.Signal())
	}
	r.res.ExitCode = facts.ExitCode
	if errors.Is(cause, errTimeout) {
		facts.Ended, r.res.ExitCode = classify.Timeout, ExitTimeout
	} else if cause != nil {
		facts.Ended = classify.Canceled
	}
	return facts
}

func (r *run) signal(sig os.Signal) error { return r.process.Process.Signal(sig) }

func (r *run) release() {
	if r.signals != nil {
		signal.Stop(r.signals)
		close(r.signals)
	}
}
