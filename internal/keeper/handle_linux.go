package keeper

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/internal/spawn"
)

const (
	// maxFiles is the most descriptors that the kernel passes in one message.
	maxFiles = 253
	// startDeadline covers the gate's own, and a loaded machine.
	startDeadline = 150 * time.Second
	sendDeadline  = 30 * time.Second
	exitDeadline  = 10 * time.Second
)

var (
	// ErrLost means that the keeper ended, or fell silent, while it was needed.
	ErrLost = errors.New("memcap's keeper process ended unexpectedly")
	// ErrLostLate is that from Start, when the command may have begun.
	ErrLostLate = errors.New("memcap's keeper process ended as the command began")
)

// Handle is the caller's end of a keeper. Closing it ends the command's tree.
type Handle struct {
	PID      int
	group    int
	withheld []int

	mu     sync.Mutex // one message at a time, and none after Close
	conn   socket
	closed bool
}

// Spawn starts a keeper from the named binary, or else from this program.
func Spawn(binary string) (*Handle, error) {
	p, err := spawn.Keeper(binary)
	if err != nil {
		return nil, err
	}
	timeout := unix.NsecToTimeval(int64(sendDeadline))
	_ = unix.SetsockoptTimeval(p.Socket, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout)
	return &Handle{PID: p.PID, group: p.Group, withheld: p.Withheld, conn: socket(p.Socket)}, nil
}

// Socket returns a descriptor that can be read when there is a note.
func (h *Handle) Socket() int { return int(h.conn) }

func (h *Handle) send(o *order, fds ...int) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return os.ErrProcessDone
	}
	return h.conn.send(o, fds...)
}

// Claim makes the keeper remove a cgroup when it ends. Claim it before making
// it, and no death of the caller can leave it behind.
func (h *Handle) Claim(dir string) error {
	return h.send(&order{Kind: orderClaim, Plan: Plan{Cgroup: dir}})
}

// Expect makes the keeper, should the caller die, wait to be moved to a unit.
func (h *Handle) Expect(unit string) { _ = h.send(&order{Kind: orderExpect, Unit: unit}) }

// Start runs the plan and returns the command's pid. files become descriptors
// 0 and up, pool holds the reservation, and witness is a [gate.Witness]'s socket;
// a negative one is left out. It calls meanwhile while the keeper forks. After
// any error but ErrLostLate, the command has not run.
func (h *Handle) Start(plan *Plan, files []int, pool, witness int, meanwhile func()) (int, error) {
	o := &order{Kind: orderStart, Plan: *plan, Group: h.group, Withheld: h.withheld}
	var fds []int
	for i, fd := range append([]int{witness, pool}, files...) {
		if fd >= 0 {
			fds, o.Targets = append(fds, fd), append(o.Targets, witnessTarget+i)
		}
	}
	if len(fds) > maxFiles {
		return 0, fmt.Errorf("%d descriptors are too many to pass on; the limit is %d", len(fds), maxFiles)
	}
	switch err := h.send(o, fds...); {
	case errors.Is(err, unix.E2BIG):
		return 0, &gate.Error{Step: gate.StepExec, Errno: unix.E2BIG}
	case errors.Is(err, unix.EPIPE), errors.Is(err, unix.ECONNRESET):
		return 0, ErrLost
	case err != nil:
		return 0, fmt.Errorf("reach the keeper: %w", err)
	}
	meanwhile()
	for forked := false; ; forked = true {
		note, err := (*Note)(nil), ErrLost
		if h.conn.readable(startDeadline) {
			note, err = h.Next()
		}
		switch {
		case err != nil && forked:
			return 0, ErrLostLate
		case err != nil:
			return 0, err
		case note.Kind == noteStarted:
			return note.PID, nil
		case note.Errno != 0:
			return 0, &gate.Error{Step: note.Step, Errno: note.Errno}
		case note.Kind == noteFailed:
			return 0, errors.New(note.Error)
		}
	}
}

// Next waits for the next note, for as long as the command runs.
func (h *Handle) Next() (*Note, error) {
	note := new(Note)
	if _, err := h.conn.receive(note); err != nil {
		return nil, ErrLost
	}
	return note, nil
}

// Signal sends sig to the command, or to the process group that it is in.
func (h *Handle) Signal(sig syscall.Signal, group bool) error {
	return h.send(&order{Kind: orderSignal, Signal: sig, ToGroup: group})
}

// Cancel ends the tree as a timeout would.
func (h *Handle) Cancel() { _ = h.send(&order{Kind: orderCancel}) }

// Kill ends a keeper that no longer answers.
func (h *Handle) Kill() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed { // so it has not been reaped
		_ = unix.Kill(h.PID, unix.SIGKILL)
	}
}

// Sync asks for a Synced note, which follows every incident so far.
func (h *Handle) Sync() error { return h.send(&order{Kind: orderSync}) }

// Resumed answers a Stopped note, and continues the command if need be. Until
// then the keeper continues the caller whenever the command is not stopped.
func (h *Handle) Resumed() { _ = h.send(&order{Kind: orderResumed}) }

// Detach leaves a lingering keeper to look after the background processes, and
// to copy their output from each pair's first descriptor to its second.
func (h *Handle) Detach(pairs []int) {
	_ = h.send(&order{Kind: orderDetach}, pairs...) // it may have ended, with them
	h.hangUp()
	go h.reap()
}

// Close waits for the keeper to end whatever is left, and to exit.
func (h *Handle) Close() {
	_ = unix.Shutdown(int(h.conn), unix.SHUT_WR)
	// Its end of the socket closes when it exits, and until then it owns its pid.
	for {
		if !h.conn.readable(exitDeadline) {
			h.Kill()
			break
		}
		if _, err := h.Next(); err != nil {
			break
		}
	}
	h.hangUp()
	h.reap()
}

func (h *Handle) hangUp() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	_ = unix.Close(int(h.conn))
}

func (h *Handle) reap() { gate.Reap(h.PID) }
