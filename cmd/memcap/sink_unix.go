//go:build unix

package main

import (
	"errors"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/spawn"
)

// claimDescriptor checks that fd was inherited and is writable, and unless it
// is a standard one keeps it from the command.
func claimDescriptor(fd int) error {
	// With close-on-exec it can't have been inherited: it is the Go runtime's.
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return errors.New("is not open")
	}
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err != nil || flags&unix.O_ACCMODE == unix.O_RDONLY {
		return errors.New("is not open for writing")
	}
	if fd > 2 {
		spawn.Withhold(fd)
	}
	return nil
}

// outliveBrokenPipes stops Go from ending the process when a write to stdout or
// stderr finds no reader. To ignore the signal would pass that on to the command.
// It starts two threads, so it waits for the first write.
func outliveBrokenPipes() {
	if !signal.Ignored(unix.SIGPIPE) {
		signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	}
}
