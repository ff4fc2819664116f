package stream

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Hooks let a session put its hints in order with the output. Before is called
// ahead of each chunk, and After behind it and each line that the scanner finds.
type Hooks struct {
	Before func()
	After  func(*Tap)
}

// Config says where a command's standard streams lead.
type Config struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// RelayAll relays terminals and files too, which are otherwise inherited.
	RelayAll bool
	NewTap   func() *Tap
	Hooks    *Hooks
}

// Stdio is the standard streams of one run.
type Stdio struct {
	// Files are the command's descriptors 0, 1 and 2, valid until Started.
	Files [3]int
	// Stdout and Stderr are nil for an output that can't be scanned, and the
	// same for outputs that lead to one place.
	Stdout, Stderr *Tap

	handed    []int // our copies of the command's ends
	input     io.Reader
	feed      *os.File
	inputErr  atomic.Pointer[error]
	relays    []*relay
	readBacks []*readBack
	dormant   []*relay
	awake     sync.WaitGroup
	anyAwake  bool
	stop      int
	done      chan struct{}
}

// Open prepares the streams. Close must follow, unless it fails.
func Open(c *Config) (s *Stdio, err error) {
	s = &Stdio{stop: -1, done: make(chan struct{})}
	err = s.openInput(c.Stdin)
	if err == nil {
		s.Files[1], s.Stdout, err = s.openOutput(c, c.Stdout)
	}
	switch same := Same(c.Stdout, c.Stderr); {
	case err != nil:
	case same && len(s.relays) > 0:
		s.Files[2], s.Stderr = s.Files[1], s.Stdout
	case same && len(s.readBacks) > 0:
		s.Files[2], s.Stderr = int(c.Stderr.(*os.File).Fd()), s.Stdout
	default:
		s.Files[2], s.Stderr, err = s.openOutput(c, c.Stderr)
	}
	if err == nil {
		s.stop, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	}
	if err != nil {
		s.Abort()
		return nil, err
	}
	return s, nil
}

func (s *Stdio) openInput(in io.Reader) (err error) {
	if f, ok := in.(*os.File); ok {
		if s.Files[0] = int(f.Fd()); s.Files[0] < 0 {
			return os.ErrClosed
		}
		return nil
	}
	if in == nil {
		s.Files[0], err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	} else {
		var pipe [2]int
		if err = unix.Pipe2(pipe[:], unix.O_CLOEXEC); err == nil {
			_ = unix.SetNonblock(pipe[1], true) // so that Close interrupts a write
			s.Files[0], s.input, s.feed = pipe[0], in, os.NewFile(uintptr(pipe[1]), "stdin")
		}
	}
	if err == nil {
		s.handed = append(s.handed, s.Files[0])
	}
	return err
}

func (s *Stdio) openOutput(c *Config, dest io.Writer) (fd int, tap *Tap, err error) {
	if f, ok := dest.(*os.File); ok && !c.RelayAll {
		info, err := f.Stat()
		switch {
		case err != nil:
			return 0, nil, err
		case info.Mode().IsRegular() && c.Hooks == nil:
			tap = c.NewTap()
			s.readBacks = append(s.readBacks, &readBack{f, position(f), tap})
			return int(f.Fd()), tap, nil
		case info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0:
			return int(f.Fd()), nil, nil
		}
	}
	tap = c.NewTap()
	r, fd, err := newRelay(dest, tap, c.Hooks)
	if err == nil {
		s.relays, s.handed = append(s.relays, r), append(s.handed, fd)
	}
	return fd, tap, err
}

func (s *Stdio) closeHanded() {
	for _, fd := range s.handed {
		_ = unix.Close(fd)
	}
	s.handed = nil
}

// Abort is the end of streams whose command did not start.
func (s *Stdio) Abort() {
	s.closeHanded()
	close(s.done)
	s.Close()
}

// Started begins to copy input. For output, call Tend from then on.
func (s *Stdio) Started() {
	s.closeHanded()
	if s.feed != nil {
		go func() {
			// A command that does not read all its input is no failure.
			if _, err := io.Copy(s.feed, s.input); err != nil && !errors.Is(err, unix.EPIPE) && !errors.Is(err, os.ErrClosed) {
				s.inputErr.Store(&err)
			}
			_ = s.feed.Close()
		}()
	}
	s.dormant = slices.Clone(s.relays)
}

// Tend waits until fd can be read, or every relay is awake. A relay costs a
// thread, so it is woken only by the first event on its pipe.
func (s *Stdio) Tend(fd int) {
	for len(s.dormant) > 0 {
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		for _, r := range s.dormant {
			fds = append(fds, unix.PollFd{Fd: int32(r.from), Events: unix.POLLIN}, unix.PollFd{Fd: int32(r.to)})
		}
		if _, err := unix.Poll(fds, -1); err != nil {
			continue
		}
		for i, r := range slices.Backward(s.dormant) {
			switch from, to := fds[1+2*i].Revents, fds[2+2*i].Revents; {
			case from&unix.POLLIN != 0:
				s.wake(r)
			case from|to != 0:
				r.close()
			default:
				continue
			}
			s.dormant = slices.Delete(s.dormant, i, i+1)
		}
		if fds[0].Revents != 0 {
			return
		}
	}
}

func (s *Stdio) wake(r *relay) {
	s.anyAwake = true
	s.awake.Go(func() { r.run(s.stop) })
}

// Drain delivers what the command has written, whoever else holds its pipes,
// and reads files back. The channel is closed when that is done, which a reader
// that never reads can put off for ever.
func (s *Stdio) Drain() <-chan struct{} {
	_, _ = unix.Write(s.stop, []byte{1, 0, 0, 0, 0, 0, 0, 1})
	for _, r := range s.dormant {
		if r.pending() > 0 {
			s.wake(r)
		}
	}
	if s.anyAwake {
		go func() {
			s.awake.Wait()
			close(s.done)
		}()
	} else {
		close(s.done)
	}
	for _, b := range s.readBacks {
		if b.scan() {
			continue
		}
		for _, tap := range []**Tap{&s.Stdout, &s.Stderr} {
			if *tap == b.tap {
				*tap = nil
			}
		}
	}
	return s.done
}

// Err returns, once drained, why input or output was lost.
func (s *Stdio) Err() error {
	if err := s.inputErr.Load(); err != nil {
		return fmt.Errorf("the command's input was cut short: %w", *err)
	}
	for _, r := range s.relays {
		if r.err != nil {
			return fmt.Errorf("the command's output was lost: %w", r.err)
		}
	}
	return nil
}

// Pairs returns, once drained, the two descriptors of each relay that is still
// open, for another process to carry on with. They are valid until Close.
func (s *Stdio) Pairs() (fds []int) {
	for _, r := range s.relays {
		if r.from >= 0 && r.to < 0 {
			r.to, _ = unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0)
		}
		if pair := []int{r.from, r.to}; slices.Min(pair) >= 0 {
			fds = append(fds, pair...)
		}
	}
	return fds
}

// Close frees everything, later if a relay is stuck in a write.
func (s *Stdio) Close() {
	if s.feed != nil {
		_ = s.feed.Close()
	}
	free := func() {
		<-s.done
		for _, r := range s.relays {
			r.close()
		}
		_ = unix.Close(s.stop)
	}
	select {
	case <-s.done:
		free()
	default:
		go free()
	}
}
