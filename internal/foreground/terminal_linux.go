package foreground

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/sigset"
)

// terminal is the controlling terminal.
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

// lend gives the terminal to the command's group, if it is ours to give.
func (t *terminal) lend(command int) bool {
	if t.owner() != unix.Getpgrp() {
		return false
	}
	t.give(command)
	return true
}

// close takes the terminal back from the command's group, or from one that has
// died, and after a kill restores its modes.
func (t *terminal) close(command int, killed bool) {
	if t == nil {
		return
	}
	defer func() { _ = unix.Close(t.fd) }()
	if owner := t.owner(); owner > 1 && (owner == command || t.modes != nil && unix.Kill(-owner, 0) == unix.ESRCH) {
		t.give(unix.Getpgrp())
	}
	if !killed || t.modes == nil || t.owner() != unix.Getpgrp() {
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

// isWholeJob reports whether this process leads its group, with no pipe to
// suggest that a pipeline's other commands are about to join it.
func isWholeJob() bool {
	return unix.Getpgrp() == os.Getpid() && !isPipe(0) && !isPipe(1) && !isPipe(2)
}
