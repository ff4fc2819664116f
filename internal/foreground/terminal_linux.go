package foreground

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/sigset"
)

// terminal is the controlling terminal. Its methods take nil for none.
type terminal struct {
	fd int
	// modes are as they were at the start, if we were in the foreground then.
	modes *unix.Termios
}

func openTerminal() *terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	t := &terminal{fd: fd}
	if t.owner() == unix.Getpgrp() {
		t.modes, _ = unix.IoctlGetTermios(fd, unix.TCGETS)
	}
	return t
}

func (t *terminal) owner() int {
	group, _ := unix.IoctlGetUint32(t.fd, unix.TIOCGPGRP)
	return int(group)
}

func (t *terminal) give(group int) {
	// From the background, this would raise SIGTTOU.
	_ = sigset.Blocked(func(sigset.Set) { _ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group) })
}

// lend gives the terminal to a command that was stopped for using it from a
// group of its own, as timeout(1) makes. Bare, it would have led the job.
func (t *terminal) lend(command int) bool {
	if t == nil || t.owner() != unix.Getpgrp() || unix.Getpgrp() != os.Getpid() {
		return false
	}
	if group, _ := unix.Getpgid(command); group != command {
		return false
	}
	t.give(command)
	return unix.Kill(-command, unix.SIGCONT) == nil
}

// close takes the terminal back from a group that has died, and after a kill
// restores its modes.
func (t *terminal) close(killed bool) {
	if t == nil {
		return
	}
	defer func() { _ = unix.Close(t.fd) }()
	if t.modes == nil {
		return
	}
	if owner := t.owner(); owner > 1 && unix.Kill(-owner, 0) == unix.ESRCH {
		t.give(unix.Getpgrp())
	}
	if !killed || t.owner() != unix.Getpgrp() {
		return
	}
	if now, err := unix.IoctlGetTermios(t.fd, unix.TCGETS); err == nil && *now != *t.modes && !inPipeline() {
		_ = unix.IoctlSetTermios(t.fd, unix.TCSETS, t.modes)
	}
}

// inPipeline reports whether a sibling shares our job. It may be a pager, and
// the changed modes its own.
func inPipeline() bool {
	self := os.Getpid()
	ours := append(proc.Descendants(self), self)
	return slices.ContainsFunc(proc.Descendants(unix.Getppid()), func(pid int) bool {
		group, _ := unix.Getpgid(pid)
		return group == unix.Getpgrp() && !slices.Contains(ours, pid)
	})
}
