package stream

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	chunkSize = 64 << 10
	// wideSize is for a pipe that has been found full. Not all are made so,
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

// copy moves one chunk and returns its size.
func (r *relay) copy() int {
	if r.buf == nil {
		r.buf = make([]byte, chunkSize)
	}
	n, err := unix.Read(r.from, r.buf)
	if n <= 0 {
		if err != unix.EINTR {
			r.close()
		}
		return 0
	}
	chunk := r.buf[:n]
	if r.hooks != nil {
		r.hooks.Before()
	}
	_, _ = r.tap.Write(chunk)
	if err := r.write(chunk); err != nil {
		// The command's next write now fails as ours did, with SIGPIPE.
		if err != unix.EPIPE && err != unix.ECONNRESET {
			r.err = err
		}
		r.close()
		return n
	}
	if r.hooks != nil && (chunk[n-1] == '\n' || r.pending() == 0) {
		r.hooks.After(r.tap)
	}
	if n == chunkSize && len(r.buf) == chunkSize {
		_, _ = unix.FcntlInt(uintptr(r.from), unix.F_SETPIPE_SZ, wideSize)
		r.buf = make([]byte, wideSize)
	}
	return n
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
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(r.to), Events: unix.POLLOUT}}, -1)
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
