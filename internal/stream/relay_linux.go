package stream

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	// pipeBuf is the largest write that a pipe keeps whole.
	pipeBuf    = 4096
	narrowSize = 64 << 10
	// wideSize is for a pipe that has been found busy. Not all are made so,
	// since a user's pipes share one allowance.
	wideSize = 256 << 10
)

// A relay copies from the command's pipe to a file, to a writer, or nowhere.
type relay struct {
	from int
	// to is our own copy of the file, or negative. Writing to it directly keeps
	// package os from ending the process on a broken stdout.
	to     int
	writer io.Writer
	tap    *Tap
	hooks  *Hooks
	buf    []byte
	err    error

	toPipe       bool
	wide, linked bool // the two pipes have been widened
}

func newRelay(dest io.Writer, tap *Tap, hooks *Hooks) (r *relay, commandEnd int, err error) {
	r = &relay{to: -1, writer: dest, tap: tap, hooks: hooks}
	if f, ok := dest.(*os.File); ok {
		raw, err := f.SyscallConn()
		if err != nil {
			return nil, 0, err
		}
		if closed := raw.Control(func(fd uintptr) { r.to, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3) }); closed != nil {
			return nil, 0, closed
		} else if err != nil {
			return nil, 0, err
		}
	}
	var st unix.Stat_t
	r.toPipe = unix.Fstat(r.to, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		_ = unix.Close(r.to)
		return nil, 0, err
	}
	r.from = pipe[0]
	// If the reader has gone already, the command's first write must fail.
	if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(r.to)}}, 0); n > 0 {
		r.close()
	}
	return r, pipe[1], nil
}

// run copies until the pipe ends, the reader goes, or stop hangs up. In the
// last case it takes what is in the pipe by then, and leaves the relay open.
func (r *relay) run(stop int) {
	for r.from >= 0 {
		fds := [...]unix.PollFd{{Fd: int32(r.from), Events: unix.POLLIN}, {Fd: int32(r.to)}, {Fd: int32(stop), Events: unix.POLLIN}}
		if _, err := unix.Poll(fds[:], -1); err != nil {
			continue
		}
		switch {
		case fds[2].Revents != 0:
			for left := r.pending(); left > 0 && r.from >= 0; {
				left -= r.copy()
			}
			return
		case fds[0].Revents&unix.POLLIN != 0:
			r.copy()
		default:
			r.close()
		}
	}
}

func (r *relay) pending() int {
	n, _ := unix.IoctlGetInt(r.from, unix.TIOCINQ)
	return n
}

// copy moves what is in the pipe and returns its size.
func (r *relay) copy() int {
	// The size ends where a write ended, so no small write is split.
	size := min(max(r.pending(), 1), wideSize)
	if size > len(r.buf) {
		r.buf = make([]byte, max(size, min(2*len(r.buf), wideSize), pipeBuf))
	}
	if size >= narrowSize/2 && !r.wide {
		r.wide = true
		_, _ = unix.FcntlInt(uintptr(r.from), unix.F_SETPIPE_SZ, wideSize)
	}
	var err error
	linked := r.toPipe && r.hooks == nil && size > pipeBuf
	if linked {
		size, err = r.link(size)
	}
	if err == nil {
		size, err = unix.Read(r.from, r.buf[:size])
	}
	switch {
	case err == nil && size == 0:
		r.close()
	case err == nil && linked:
		_, _ = r.tap.Write(r.buf[:size])
	case err == nil:
		err = r.deliver(r.buf[:size])
	}
	if err != nil && err != unix.EINTR {
		// The command's next write now fails as ours did, with SIGPIPE.
		if !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.ECONNRESET) {
			r.err = err
		}
		r.close()
	}
	return max(size, 0)
}

// link adds the pipe's own pages to the reader's pipe. That saves a copy, and
// keeps each small write whole where other writers share that pipe, which one
// large write would not. With EINTR, nothing was done.
func (r *relay) link(size int) (int, error) {
	if !r.linked {
		// Linked pages take no more data, so the same bytes need more room.
		r.linked = true
		if room, _ := unix.FcntlInt(uintptr(r.to), unix.F_GETPIPE_SZ, 0); room < wideSize {
			_, _ = unix.FcntlInt(uintptr(r.to), unix.F_SETPIPE_SZ, wideSize)
		}
	}
	switch n, err := unix.Tee(r.from, r.to, size, 0); err {
	case nil, unix.EPIPE, unix.EINTR:
		return int(n), err
	case unix.EAGAIN:
		r.awaitRoom()
	default: // refused, as under seccomp
		r.toPipe = false
	}
	return 0, unix.EINTR
}

func (r *relay) deliver(chunk []byte) error {
	if r.hooks == nil {
		_, _ = r.tap.Write(chunk)
		return r.write(chunk)
	}
	r.hooks.Before()
	for len(chunk) > 0 {
		n := r.tap.write(chunk, true)
		if err := r.write(chunk[:n]); err != nil {
			return err
		}
		r.hooks.After(r.tap)
		chunk = chunk[n:]
	}
	return nil
}

func (r *relay) awaitRoom() {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(r.to), Events: unix.POLLOUT}}, -1)
}

func (r *relay) write(p []byte) error {
	if r.to < 0 {
		if r.writer == nil {
			return nil
		}
		_, err := r.writer.Write(p)
		return err
	}
	for len(p) > 0 {
		switch n, err := unix.Write(r.to, p); err {
		case nil:
			p = p[n:]
		case unix.EAGAIN:
			r.awaitRoom()
		case unix.EINTR:
		default:
			return err
		}
	}
	return nil
}

func (r *relay) close() {
	for _, fd := range []*int{&r.from, &r.to} {
		if *fd >= 0 {
			_ = unix.Close(*fd)
			*fd = -1
		}
	}
}
