package gate

import (
	"encoding/binary"
	"math"
	"os"
	"syscall"
	"time"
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
	// PID is zero until it has started, and Socket is where it is asked.
	PID, Socket int
	// far is its own end, which is negative once that is handed over.
	far int

	canCloseRange, killed, unreaped bool
}

const (
	// mostPending is how many different signals one question takes away.
	mostPending     = 8
	witnessPatience = time.Second
)

// NewWitness returns a witness that is yet to be started.
func NewWitness() (*Witness, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// A command starts without its answer, sooner than never.
	_ = unix.SetsockoptTimeval(pair[0], unix.SOL_SOCKET, unix.SO_RCVTIMEO, new(unix.NsecToTimeval(int64(witnessPatience))))
	return &Witness{Socket: pair[0], far: pair[1], canCloseRange: unix.CloseRange(math.MaxInt32, math.MaxInt32, 0) == nil}, nil
}

// Start forks the witness, unless that has been tried. It holds none of this
// process's descriptors, and ends when it does. If it can't start, it sees nothing.
func (w *Witness) Start() {
	if w.far < 0 {
		return
	}
	defer func() { _, w.far = unix.Close(w.far), -1 }()
	conn := uintptr(w.far)
	s := &script{report: ^uintptr(0)}
	if s.closeAllBut(w.far, w.canCloseRange) != nil {
		return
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
	for range mostPending {
		s.add("", unix.SYS_RT_SIGTIMEDWAIT, asked, answer, addr(s, new(unix.Timespec)), sigset.Size).optional = true
	}
	s.add("", unix.SYS_WRITE, conn, answer, 4)
	w.PID, _ = s.fork(-1, func(sigset.Set) {})
}

// resetWitness has the witness at conn forget all that it has seen, and returns
// what adds the wait for that. Between the two the child may do other work.
func (s *script) resetWitness(conn int) (await func()) {
	fd, answer := uintptr(conn), addr(s, new(uint32))
	s.add("", unix.SYS_SENDTO, fd, addr(s, new(^sigset.Set(0))), sigset.Size, unix.MSG_NOSIGNAL).optional = true
	s.add("", unix.SYS_SENDTO, fd, answer, 4, unix.MSG_NOSIGNAL).optional = true
	return func() { s.add("", unix.SYS_READ, fd, answer, 4).optional = true }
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
	if w.PID == 0 {
		return false
	}
	var answer [4]byte
	for { // drop an answer that came too late
		if n, _, _ := unix.Recvfrom(w.Socket, answer[:], unix.MSG_DONTWAIT); n <= 0 {
			break
		}
	}
	asked := sigset.Of(sig)
	for _, packet := range [][]byte{unsafe.Slice((*byte)(unsafe.Pointer(&asked)), sigset.Size), make([]byte, 4)} {
		if unix.Send(w.Socket, packet, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT) != nil {
			return false
		}
	}
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(w.Socket), Events: unix.POLLIN}}, int(witnessPatience.Milliseconds())); err != unix.EINTR {
			break
		}
	}
	n, _, _ := unix.Recvfrom(w.Socket, answer[:], unix.MSG_DONTWAIT)
	return n == len(answer) && binary.NativeEndian.Uint32(answer[:]) == uint32(sig)
}

// Kill ends the witness without waiting for it. It may be called again.
func (w *Witness) Kill() {
	if w.killed || w.PID == 0 {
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
	closeAll([]int{w.Socket, w.far})
}
