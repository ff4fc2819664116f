package shim

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxHeld bounds a Hold, whose spool counts against the container's memory.
const maxHeld = 16 << 20

// A Hold keeps a command's output back, so that a hint can go before it. Every
// byte still arrives, in order: should this process be killed, as a harness
// does on a timeout, or leave background processes writing, a waiting shell
// becomes cat and passes on the rest.
type Hold struct {
	// Input is for the command's stdout and stderr.
	Input *os.File

	out, pipe, spool *os.File
	held             int // bytes in the spool, or -1 once output passes through
	heir             *exec.Cmd
	alive            *os.File // the heir acts when this closes
	stop, stopped    *os.File
	done             chan bool // whether the pipe has been read to its end
}

// NewHold returns nil unless stdout and stderr are one pipe, as HolmesGPT's are,
// and all that a Hold needs can be had. Where they are apart, the hint does not
// compete with the output.
func NewHold() *Hold {
	outInfo, _ := os.Stdout.Stat()
	errInfo, _ := os.Stderr.Stat()
	if !os.SameFile(outInfo, errInfo) || outInfo.Mode()&os.ModeNamedPipe == 0 {
		return nil
	}
	var files []*os.File
	failed := false
	keep := func(fd int, err error) *os.File {
		if failed = failed || err != nil; err != nil {
			return nil
		}
		files = append(files, os.NewFile(uintptr(fd), "output"))
		return files[len(files)-1]
	}
	// Unlike os.Pipe's, these block, as the command and cat expect.
	pipe := func() (r, w *os.File) {
		var fds [2]int
		err := unix.Pipe2(fds[:], unix.O_CLOEXEC)
		return keep(fds[0], err), keep(fds[1], err)
	}
	h := &Hold{done: make(chan bool, 1)}
	// A copy, since memcap lets go of its stdout soon after the command starts.
	h.out = keep(unix.FcntlInt(1, unix.F_DUPFD_CLOEXEC, 3))
	h.spool = keep(unix.MemfdCreate("memcap-output", unix.MFD_CLOEXEC))
	h.pipe, h.Input = pipe()
	h.stopped, h.stop = pipe()
	var waiting *os.File
	waiting, h.alive = pipe()
	h.heir = &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", "read -r _; cat <&3 && exec cat <&4"},
		Env:   []string{"PATH=/usr/bin:/bin"},
		Stdin: waiting, Stdout: h.out, ExtraFiles: []*os.File{h.spool, h.pipe},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if failed || h.heir.Start() != nil {
		for _, f := range files {
			_ = f.Close()
		}
		return nil
	}
	_ = waiting.Close()
	go func() { h.done <- h.collect() }()
	return h
}

// collect reads the pipe until told to stop, and then what it holds.
func (h *Hold) collect() (ended bool) {
	buffer := make([]byte, 64<<10)
	for last := false; ; {
		// An error on the output means that its reader has gone.
		fds := []unix.PollFd{{Fd: int32(h.pipe.Fd()), Events: unix.POLLIN}, {Fd: int32(h.stopped.Fd())}, {Fd: int32(h.out.Fd())}}
		if _, err := unix.Poll(fds, -1); err != nil {
			continue
		}
		switch {
		case fds[2].Revents != 0:
			return h.abandon()
		case fds[0].Revents == 0, last && fds[0].Revents&unix.POLLHUP == 0:
			return false
		case fds[1].Revents != 0:
			// One read that is as large as the pipe gets all that the command wrote.
			size, _ := unix.FcntlInt(h.pipe.Fd(), unix.F_GETPIPE_SZ, 0)
			buffer, last = append(buffer, make([]byte, max(0, size-len(buffer)))...), true
		}
		n, _ := h.pipe.Read(buffer)
		if n == 0 {
			return true
		}
		if h.take(buffer[:n]) != nil {
			return h.abandon()
		}
	}
}

// abandon closes the pipe, so that the command learns that nobody reads it.
func (h *Hold) abandon() bool {
	_ = h.heir.Process.Kill()
	_ = h.pipe.Close()
	return true
}

func (h *Hold) take(data []byte) error {
	if h.held >= 0 && h.held+len(data) <= maxHeld {
		// WriteAt leaves the offset, which the heir shares, at the start.
		if _, err := h.spool.WriteAt(data, int64(h.held)); err == nil {
			h.held += len(data)
			return nil
		}
	}
	return h.flush(data)
}

// flush writes what is held, then more, and ends the holding.
func (h *Hold) flush(more []byte) error {
	_, err := io.Copy(h.out, io.MultiReader(io.LimitReader(h.spool, int64(h.held)), bytes.NewReader(more)))
	if h.held >= 0 {
		h.held, _ = -1, h.spool.Truncate(0)
	}
	return err
}

// Release writes the hint, if there is one, and then the output, once the
// command has ended. After more output than a Hold keeps, the hint comes last.
func (h *Hold) Release(hint string) {
	_, _ = h.Input.Close(), h.stop.Close()
	ended := <-h.done
	if hint != "" {
		if h.held < 0 {
			hint = "\n" + hint
		}
		_, _ = h.out.WriteString(hint + "\n")
	}
	_ = h.flush(nil)
	if ended {
		_, _ = h.heir.Process.Kill(), h.heir.Wait()
	}
	_ = h.alive.Close()
}
