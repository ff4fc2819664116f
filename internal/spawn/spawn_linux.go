package spawn

import (
	"os"
	"sync/atomic"
	"syscall"
)

// A process is a keeper if these are its whole argument list. The second names
// the protocol, so that a helper of another version refuses to serve.
const (
	Name     = "memcap-keeper"
	Protocol = "--protocol=1"
)

// Process is a keeper that waits for orders on Socket.
type Process struct {
	PID, Socket int
	// Group is its caller's process group, or zero if that can't be rejoined
	// because its leader is outside our pid namespace.
	Group int
	// Withheld are descriptors that it has inherited but must not pass on.
	Withheld []int
}

// spare is a keeper that was started ahead of need.
var spare atomic.Pointer[Process]

// Keeper starts the named binary, or else this program, as a keeper.
func Keeper(binary string) (*Process, error) {
	if binary == "" {
		if p := spare.Swap(nil); p != nil {
			return p, nil
		}
		binary = "/proc/self/exe"
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer func() { _ = syscall.Close(pair[1]) }()
	p := &Process{Socket: pair[0], Group: syscall.Getpgrp()}
	// The socket is its stdin, which leaves every inherited descriptor in its
	// place. The runtime opens the null device for the closed outputs.
	closed := ^uintptr(0)
	p.PID, err = syscall.ForkExec(binary, []string{Name, Protocol}, &syscall.ProcAttr{
		// The runtime takes the first value. A huge page would double its size.
		Env:   append([]string{"GOMAXPROCS=1", "GODEBUG=disablethp=1"}, os.Environ()...),
		Files: []uintptr{uintptr(pair[1]), closed, closed},
		Sys:   &syscall.SysProcAttr{Setpgid: p.Group != 0},
	})
	if err != nil {
		_ = syscall.Close(pair[0])
		return nil, &os.PathError{Op: "start", Path: binary, Err: err}
	}
	return p, nil
}

// Ahead starts the keeper that the next call of [Keeper] will return.
func Ahead() {
	p, _ := Keeper("") // that call meets the error again
	spare.Store(p)
}

// Withhold keeps an inherited descriptor from the command, even if a keeper has
// it already. It must not be called during a start.
func Withhold(fd int) {
	syscall.CloseOnExec(fd)
	if p := spare.Load(); p != nil {
		p.Withheld = append(p.Withheld, fd)
	}
}

// Dismiss ends a keeper that was started ahead and not needed.
func Dismiss() {
	if p := spare.Swap(nil); p != nil {
		_ = syscall.Close(p.Socket)
		_, _ = syscall.Wait4(p.PID, nil, 0, nil)
	}
}
