package gate

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/sigset"
)

const (
	// execDeadline is generous because exec may read from a network file system.
	execDeadline = 2 * time.Minute
	stopCheck    = 20 * time.Millisecond
)

// Spec describes the process to start.
type Spec struct {
	Path, Dir string
	Args, Env []string
	// Files become descriptors 0 and up. A negative one is left as it is.
	Files []int
	// Group is the process group to join, if not zero. With Lead the process
	// makes its own instead, and with TakeTerminal puts that in the foreground.
	Group              int
	Lead, TakeTerminal bool
	// Witness, if positive, is the socket of a [Witness] in that group. It is made
	// to forget what came before the process joined, and so did not reach it.
	Witness int

	Cgroup  string
	Rlimits []Rlimit
	// SealRlimits takes away the capability to raise a hard limit.
	SealRlimits bool
	// OOMScore is written to oom_score_adj, if not nil.
	OOMScore *int
	Ignored  sigset.Set
}

// Rlimit is a soft and a hard limit on one resource.
type Rlimit struct {
	Resource   int
	Soft, Hard uint64
}

// Error is a step that failed before the command ran.
type Error struct {
	Step  string
	Errno syscall.Errno
}

// The steps that a caller may want to tell from the rest.
const (
	StepExec   = "exec"
	StepCgroup = "enter the cgroup"
	stepFork   = "fork"
)

func failure(step string, err error) *Error {
	errno, _ := errors.AsType[syscall.Errno](err)
	return &Error{step, errno}
}

func (e *Error) Error() string { return e.Step + ": " + e.Errno.Error() }
func (e *Error) Unwrap() error { return e.Errno }

var errStillborn = errors.New("the new process was killed before it ran")

// Start returns the pid once exec has succeeded; on an error the command has
// not run. It gives up if the descriptor abort hangs up. The calling thread
// must outlive the command, which is killed when that thread ends.
func Start(spec *Spec, abort int) (int, error) {
	if spec.Cgroup == "" {
		return attempt(spec, -1, abort)
	}
	dir, err := unix.Open(spec.Cgroup, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, failure(StepCgroup, err)
	}
	defer func() { _ = unix.Close(dir) }()
	pid, err := attempt(spec, dir, abort)
	// Seccomp and kernels before 5.7 refuse clone3. Some since 6.14 kill its
	// child at once if cgroup.kill was ever written to the parent's cgroup.
	if e, ok := errors.AsType[*Error](err); ok && e.Step == stepFork || errors.Is(err, errStillborn) {
		return attempt(spec, -1, abort)
	}
	return pid, err
}

func attempt(spec *Spec, cgroup, abort int) (int, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return 0, fmt.Errorf("make a pipe: %w", err)
	}
	defer func() { _ = unix.Close(pipe[0]) }()
	// Sources must lie above every target, or one dup would undo another.
	files, err := lift(append([]int{pipe[1], cmp.Or(spec.Witness, -1)}, spec.Files...), len(spec.Files))
	_ = unix.Close(pipe[1])
	if err != nil {
		return 0, fmt.Errorf("copy a descriptor: %w", err)
	}
	s := &script{report: uintptr(files[0]), calls: make([]call, 0, 96)}
	s.prepare(spec, files[1], files[2:], cgroup >= 0)
	path, args, env := s.text(spec.Path), s.list(spec.Args), s.list(spec.Env)
	pid, err := s.fork(cgroup, func(mask sigset.Set) {
		s.add("unblock signals", unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, addr(s, &mask), 0, sigset.Size)
		s.add(StepExec, unix.SYS_EXECVE, path, args, env)
	})
	closeAll(files)
	if err != nil {
		return 0, failure(stepFork, err)
	}
	if err := s.await(pid, pipe[0], abort); err != nil {
		_ = unix.Kill(pid, unix.SIGKILL)
		Reap(pid)
		return 0, err
	}
	return pid, nil
}

// prepare lists everything that comes between fork and exec.
func (s *script) prepare(spec *Spec, witness int, files []int, inCgroup bool) {
	s.add("tie to the keeper", unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
	if spec.Cgroup != "" && !inCgroup {
		s.writeFile(StepCgroup, spec.Cgroup+"/cgroup.procs", "0", false)
	}
	s.add("report", unix.SYS_WRITE, s.report, s.text("."), 1)
	if spec.Lead {
		s.add("make a process group", unix.SYS_SETPGID, 0, 0)
	} else if spec.Group != 0 {
		s.add("join the caller's process group", unix.SYS_SETPGID, 0, uintptr(spec.Group))
	}
	if witness > 0 {
		defer s.resetWitness(witness)()
	}
	if spec.OOMScore != nil {
		s.writeFile("", "/proc/self/oom_score_adj", strconv.Itoa(*spec.OOMScore), true)
	}
	if spec.Dir != "" {
		s.add("enter the working directory", unix.SYS_CHDIR, s.text(spec.Dir))
	}
	for target, fd := range files {
		if fd >= 0 {
			s.add("pass a descriptor", unix.SYS_DUP3, uintptr(fd), uintptr(target), 0)
		}
	}
	for _, l := range spec.Rlimits {
		s.add("set an rlimit", unix.SYS_PRLIMIT64, 0, uintptr(l.Resource), addr(s, &[2]uint64{l.Soft, l.Hard}), 0)
	}
	if spec.SealRlimits {
		s.dropCapability(unix.CAP_SYS_RESOURCE)
	}
	standard, ignore := addr(s, &sigset.Default), addr(s, &sigset.Ignore)
	for sig := syscall.Signal(1); sig <= sigset.Max; sig++ {
		action := standard
		if spec.Ignored.Has(sig) {
			action = ignore
		}
		s.add("", unix.SYS_RT_SIGACTION, uintptr(sig), action, 0, sigset.Size).optional = true
	}
	if spec.TakeTerminal { // optional, as it may have hung up
		pid := new(int32)
		s.add("", unix.SYS_GETPID).store = pid
		s.open("", "/dev/tty", unix.O_RDONLY).optional = true
		take := s.add("", unix.SYS_IOCTL, 0, unix.TIOCSPGRP, addr(s, pid))
		take.onResult, take.optional = true, true
	}
}

func (s *script) open(what, path string, mode uintptr) *call {
	cwd := unix.AT_FDCWD
	return s.add(what, unix.SYS_OPENAT, uintptr(cwd), s.text(path), mode|unix.O_NONBLOCK|unix.O_CLOEXEC)
}

func (s *script) writeFile(what, path, value string, optional bool) {
	s.open(what, path, unix.O_WRONLY).optional = optional
	write := s.add(what, unix.SYS_WRITE, 0, s.text(value), uintptr(len(value)))
	write.onResult, write.optional = true, optional
}

func (s *script) list(words []string) uintptr {
	pointers := make([]*byte, len(words)+1)
	for i, word := range words {
		pointers[i] = &append([]byte(word), 0)[0]
	}
	return addr(s, &pointers[0])
}

// await reads the child's report: one byte to say that it lives, then either
// the end of the pipe, which exec closes, or a failure.
func (s *script) await(pid, pipe, abort int) error {
	var got []byte
	var stop syscall.Signal
	for deadline := time.Now().Add(execDeadline); ; {
		fds := []unix.PollFd{{Fd: int32(pipe), Events: unix.POLLIN}, {Fd: int32(abort)}}
		n, err := unix.Poll(fds, int(stopCheck.Milliseconds()))
		if (n == 0 || err == unix.EINTR) && time.Now().Before(deadline) {
			// Nobody could continue it yet, so its stop is put off until after exec.
			if sig := stoppedBy(pid); sig != 0 {
				stop, _ = sig, unix.Kill(pid, unix.SIGCONT)
			}
			continue
		}
		if n <= 0 || fds[0].Revents == 0 {
			return errors.New("gave up waiting for exec")
		}
		var buf [16]byte
		if n, _ = unix.Read(pipe, buf[:]); n <= 0 {
			break
		}
		got = append(got, buf[:n]...)
	}
	switch len(got) {
	case 0:
		return errStillborn
	case 1:
		if stop != 0 {
			_ = unix.Kill(pid, stop)
		}
		return nil
	}
	got = got[len(got)-8:]
	return &Error{s.calls[binary.NativeEndian.Uint32(got)].what, syscall.Errno(binary.NativeEndian.Uint32(got[4:]))}
}

// stoppedBy returns the signal that has stopped a child, or zero. It reaps nothing.
func stoppedBy(pid int) syscall.Signal {
	var info unix.Siginfo
	if unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WNOHANG, nil) != nil {
		return 0
	}
	// x/sys hides siginfo's union, which is aligned as a pointer is.
	child := (*struct {
		_            [3]int32
		_            [0]uintptr
		_, _, status int32
	})(unsafe.Pointer(&info))
	return syscall.Signal(child.status)
}

func lift(fds []int, floor int) ([]int, error) {
	for i, fd := range fds {
		if fd < 0 {
			continue
		}
		var err error
		if fds[i], err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, floor); err != nil {
			closeAll(fds[:i])
			return nil, err
		}
	}
	return fds, nil
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}

// Reap waits for one child that is known to be ending. Where SIGCHLD is
// ignored the kernel reaps it.
func Reap(pid int) {
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); err != unix.EINTR {
			return
		}
	}
}
