package gate

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/sigset"
)

// call is one system call for the child to make.
type call struct {
	what     string // for the error
	trap     uintptr
	args     [5]uintptr
	onResult bool // the first argument is what the call before returned
	optional bool
	store    *int32 // where to put the result, if anywhere
}

// script is the whole life of a forked child.
type script struct {
	calls []call
	// loopFrom, if not zero, is where to go on after the last call.
	loopFrom int
	// report is where the child writes the index and errno of a failed call.
	report  uintptr
	failure [2]uint32
	pinner  runtime.Pinner
}

func (s *script) add(what string, trap uintptr, args ...uintptr) *call {
	c := call{what: what, trap: trap}
	copy(c.args[:], args)
	s.calls = append(s.calls, c)
	return &s.calls[len(s.calls)-1]
}

// addr keeps *p in place until the script is forked, and returns its address.
func addr[T any](s *script, p *T) uintptr {
	s.pinner.Pin(p)
	return uintptr(unsafe.Pointer(p))
}

func (s *script) text(v string) uintptr {
	return addr(s, &append([]byte(v), 0)[0])
}

// cloneArgs is the kernel's struct clone_args.
type cloneArgs struct {
	flags, _, _, _, exitSignal, _, _, _, _, _, cgroup uint64
}

// fork runs the script in a child, which is born in the cgroup unless that is
// negative. last may add calls that need the thread's usual signal mask.
func (s *script) fork(cgroup int, last func(mask sigset.Set)) (pid int, err error) {
	defer s.pinner.Unpin()
	clone := &call{trap: unix.SYS_CLONE, args: [5]uintptr{uintptr(unix.SIGCHLD)}}
	if runtime.GOARCH == "s390x" { // its clone takes the stack first
		clone.args = [5]uintptr{0, uintptr(unix.SIGCHLD)}
	}
	if cgroup >= 0 {
		args := &cloneArgs{flags: unix.CLONE_INTO_CGROUP, exitSignal: uint64(unix.SIGCHLD), cgroup: uint64(cgroup)}
		clone = &call{trap: unix.SYS_CLONE3, args: [5]uintptr{addr(s, args), unsafe.Sizeof(*args)}}
	}
	var errno syscall.Errno
	err = sigset.Blocked(func(mask sigset.Set) {
		last(mask)
		pid, errno = s.split(clone)
	})
	if errno != 0 {
		return 0, errno
	}
	return pid, err
}

// split returns in the parent only. The child must not grow its stack,
// allocate, or write a pointer: the runtime's other threads are gone.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (s *script) split(clone *call) (int, syscall.Errno) {
	result, _, errno := syscall.RawSyscall6(clone.trap, clone.args[0], clone.args[1], 0, 0, 0, 0)
	if result != 0 || errno != 0 {
		return int(result), errno
	}
	for i := 0; uint(i) < uint(len(s.calls)); {
		c := &s.calls[i]
		if c.onResult {
			c.args[0] = result
		}
		result, _, errno = syscall.RawSyscall6(c.trap, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], 0)
		if errno != 0 && !c.optional {
			s.failure[0], s.failure[1] = uint32(i), uint32(errno)
			break
		}
		if c.store != nil {
			*c.store = int32(result)
		}
		if i++; i == len(s.calls) && s.loopFrom != 0 {
			i = s.loopFrom
		}
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, s.report, uintptr(unsafe.Pointer(&s.failure)), unsafe.Sizeof(s.failure), 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 125, 0, 0, 0, 0, 0)
	}
}
