//go:build linux

package rig

import (
	"bytes"
	"errors"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Process is a started command. It is killed, if need be, when the test ends.
type Process struct {
	Cmd            *exec.Cmd
	stdout, stderr buffer
	reportFile     string
	done           chan struct{}
	err            error
}

// Start starts cmd, and collects whichever of its outputs are nil.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return p
}

// Stdout returns what the process has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Wait waits for the process to end and for its outputs to close.
func (p *Process) Wait(t testing.TB) *Result {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		t.Fatalf("%s has not ended after %s\nstdout: %s\nstderr: %s", p.Cmd, Patience, p.Stdout(), p.Stderr())
	}
	if _, exited := errors.AsType[*exec.ExitError](p.err); p.err != nil && !exited {
		t.Fatalf("%s: %v", p.Cmd, p.err)
	}
	r := &Result{Status: p.Cmd.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Stderr(), command: p.Cmd.String()}
	if status := p.Cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		r.Status = 128 + int(status.Signal())
	}
	if p.reportFile != "" {
		r.readReport(t, p.reportFile)
	}
	return r
}

// Exec runs any command to its end.
func Exec(t testing.TB, argv ...string) *Result {
	t.Helper()
	return Start(t, exec.Command(argv[0], argv[1:]...)).Wait(t)
}

// Must runs a command that has to succeed, and returns its stdout.
func Must(t testing.TB, argv ...string) string {
	t.Helper()
	r := Exec(t, argv...)
	if r.Status != 0 {
		t.Fatal(r)
	}
	return r.Stdout
}

// buffer is a bytes.Buffer that may be read while a process fills it.
type buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
