package sigset

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Set is the kernel's signal set: bit N-1 stands for signal N.
type Set uint64

// The size of a Set for system calls, and the highest signal.
const (
	Size = unsafe.Sizeof(Set(0))
	Max  = syscall.Signal(64)
)

// Of returns the set that holds only sig.
func Of(sig syscall.Signal) Set { return 1 << (sig - 1) }

// Has reports whether sig is in the set.
func (s Set) Has(sig syscall.Signal) bool { return s&Of(sig) != 0 }

// Action is the kernel's struct sigaction, which starts with the handler.
type Action [8]uintptr

// The two actions that survive exec.
var (
	Default = Action{0}
	Ignore  = Action{1}
)

// Swap installs an action for sig, unless it is nil, and returns the old one.
func Swap(sig syscall.Signal, action *Action) (old Action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), Size, 0, 0)
	return old
}

// Ignored returns the signals that this process ignores.
func Ignored() (s Set) {
	for sig := syscall.Signal(1); sig <= Max; sig++ {
		if Swap(sig, nil)[0] == Ignore[0] {
			s |= Of(sig)
		}
	}
	return s
}

// Blocked calls f on a thread that blocks every signal, with its former mask.
func Blocked(f func(former Set)) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	former, err := setMask(^Set(0))
	if err != nil {
		return err
	}
	f(former)
	_, err = setMask(former)
	return err
}

func setMask(s Set) (former Set, err error) {
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK,
		uintptr(unsafe.Pointer(&s)), uintptr(unsafe.Pointer(&former)), Size, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return former, nil
}

// Raise takes sig's default action, which may end or stop the process, if still
// says so. The signal is held pending meanwhile, so that a SIGCONT which comes
// after that answer cancels a stop. Only SIGSTOP can't be held.
func Raise(sig syscall.Signal, still func() bool) {
	if sig == unix.SIGSTOP && !still() {
		return
	}
	old := Swap(sig, &Default)
	defer Swap(sig, &old)
	_ = Blocked(func(Set) {
		if _ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig); !still() {
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT,
				uintptr(unsafe.Pointer(new(Of(sig)))), 0, uintptr(unsafe.Pointer(new(unix.Timespec))), Size, 0, 0)
		}
	})
}
