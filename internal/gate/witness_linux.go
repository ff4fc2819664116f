package gate

import (
	"encoding/binary"
	"math"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/sigset"
)

// A Witness tells a signal sent to the whole process group from one sent to
// this process alone, which os/signal can't. It is a forked child that blocks
// every signal: what is pending there went to the group. The kernel signals a
// group's newest members first, so the witness has it before its parent does.
type Witness struct {
	PID  int
	conn int

	killed, unreaped bool
}

// NewWitness starts a witness, which holds none of this process's descriptors
// and ends when it does.
func NewWitness() (*Witness, error) {
	return newWitness(unix.CloseRange(math.MaxInt32, math.MaxInt32, 0) == nil)
}

func newWitness(canCloseRange bool) (*Witness, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(pair[1]) }()
	conn := uintptr(pair[1])
	s := &script{report: ^uintptr(0)}
	if err := s.closeAllBut(pair[1], canCloseRange); err != nil {
		_ = unix.Close(pair[0])
		return nil, err
	}
	// With its parent's name, pkill would signal both, which looks like the group.
	s.add("", unix.SYS_PRCTL, unix.PR_SET_NAME, s.text("signal-witness")).optional = true
	if len(os.Args) > 0 && os.Args[0] != "" { // os.Args points into the memory that ps shows
		s.open("", "/dev/zero", unix.O_RDONLY).optional = true
		blank := s.add("", unix.SYS_READ, 0, addr(s, unsafe.StringData(os.Args[0])), uintptr(len(os.Args[0])))
		blank.onResult, blank.optional = true, true
	}
	asked, answer := addr(s, new(sigset.Set)), addr(s, new(unix.Siginfo))
	s.loopFrom = len(s.calls)
	s.add("", unix.SYS_READ, conn, asked, sigset.Size)
	// A query fills the answer with zeros, and taking a pending signal then
	// puts its number there. After the parent's end, the write fails.
	s.add("", unix.SYS_READ, conn, answer, 4)
	s.add("", unix.SYS_RT_SIGTIMEDWAIT, asked, answer, addr(s, new(unix.Timespec)), sigset.Size).optional = true
	s.add("", unix.SYS_WRITE, conn, answer, 4)
	pid, err := s.fork(-1, func(sigset.Set) {})
	if err != nil {
		_ = unix.Close(pair[0])
		return nil, err
	}
	return &Witness{PID: pid, conn: pair[0]}, nil
}

// closeAllBut closes by ranges, or where those are refused, as before Linux 5.9,
// one descriptor at a time.
func (s *script) closeAllBut(keep int, ranges bool) error {
	if ranges {
		s.add("", unix.SYS_CLOSE_RANGE, 0, uintptr(keep-1)).optional = true
		s.add("", unix.SYS_CLOSE_RANGE, uintptr(keep+1), math.MaxInt32).optional = true
		return nil
	}
	open, err := new(proc.Reader).Numbered("/proc/self/fd")
	for _, fd := range append(open, 0) {
		if fd != keep {
			s.add("", unix.SYS_CLOSE, uintptr(fd)).optional = true
		}
	}
	return err
}

// Saw reports whether the group got sig since the last such question. A
// witness that does not answer saw nothing.
func (w *Witness) Saw(sig syscall.Signal) bool {
	const patience = 1000 // ms
	var answer [4]byte
	for { // drop an answer that came too late
		if n, _, _ := unix.Recvfrom(w.conn, answer[:], unix.MSG_DONTWAIT); n <= 0 {
			break
		}
	}
	asked := sigset.Of(sig)
	for _, packet := range [][]byte{unsafe.Slice((*byte)(unsafe.Pointer(&asked)), sigset.Size), make([]byte, 4)} {
		if unix.Send(w.conn, packet, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT) != nil {
			return false
		}
	}
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(w.conn), Events: unix.POLLIN}}, patience); err != unix.EINTR {
			break
		}
	}
	n, _, _ := unix.Recvfrom(w.conn, answer[:], unix.MSG_DONTWAIT)
	return n == len(answer) && binary.NativeEndian.Uint32(answer[:]) == uint32(sig)
}

// Kill ends the witness without waiting for it. It may be called again.
func (w *Witness) Kill() {
	if w.killed {
		return
	}
	// Only a witness that still runs, and so still owns its pid, is killed.
	pid, err := unix.Wait4(w.PID, nil, unix.WNOHANG, nil)
	if w.killed, w.unreaped = true, pid == 0 && err == nil; w.unreaped {
		_ = unix.Kill(w.PID, unix.SIGKILL)
	}
}

// Close ends the witness and waits for it.
func (w *Witness) Close() {
	if w.Kill(); w.unreaped {
		Reap(w.PID)
	}
	_ = unix.Close(w.conn)
}
