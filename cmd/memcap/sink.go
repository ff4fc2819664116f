package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/memcap/memcap/supervisor"
)

// patience is how long a write may hold up a run, or a run that was cut short.
const patience = 2 * time.Second

var errStalled = errors.New("its reader is not reading")

// A sink is a file that memcap itself writes to, and whose reader may stall.
type sink struct {
	file *os.File
	name string // the setting that named it
	// replace is set for a regular file that is to hold our data alone.
	replace bool

	// written is closed when all that was posted has been written, or lost to err.
	written chan struct{}
	err     error
	stalled bool
}

// post queues data, and returns once it is written or the reader has stalled.
func (s *sink) post(data []byte) {
	if len(data) == 0 {
		return
	}
	earlier, written := s.written, make(chan struct{})
	s.written = written
	if s.stalled && isClosed(earlier) {
		s.stalled = false
	}
	go func() {
		defer close(written)
		if earlier != nil {
			<-earlier
		}
		if s.err == nil {
			s.err = s.write(data)
		}
	}()
	if !s.stalled {
		s.stalled = errors.Is(s.flush(time.Now().Add(patience)), errStalled)
	}
}

// flush waits for all that was posted, until the deadline unless that is zero.
func (s *sink) flush(deadline time.Time) error {
	if s.written == nil || isClosed(s.written) {
		return s.err
	}
	var expired <-chan time.Time
	if !deadline.IsZero() {
		expired = time.After(time.Until(deadline))
	}
	select {
	case <-s.written:
		return s.err
	case <-expired:
		return errStalled
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// write makes one write, so that the lines of runs that share a file never mix.
func (s *sink) write(data []byte) error {
	outliveBrokenPipes()
	_, err := s.file.Write(data)
	if err == nil && s.replace {
		// A nested run that inherited the setting may have written more.
		if info, statErr := s.file.Stat(); statErr == nil && info.Size() > int64(len(data)) {
			err = s.file.Truncate(int64(len(data)))
		}
	}
	return cmp.Or(errors.Unwrap(err), err)
}

// openSink opens the file that a setting names, if it names one, with mode
// os.O_TRUNC or os.O_APPEND. It refuses to truncate one of the others.
func openSink(s supervisor.Setting, mode int, others []*sink) (*sink, error) {
	if s.Value == "" {
		return nil, nil
	}
	info, err := os.Stat(s.Value)
	regular := err != nil || info.Mode().IsRegular()
	if err == nil {
		// Opening /dev/stdout anew would truncate a file, and fail on a socket.
		for _, standard := range []*os.File{os.Stdout, os.Stderr} {
			if isFile(standard, info) {
				return &sink{file: standard, name: s.Source}, nil
			}
		}
		for _, other := range others {
			if regular && isFile(other.file, info) {
				return nil, fmt.Errorf("%s: %s is also the file of %s; give each a file of its own", s.Source, s.Value, other.name)
			}
		}
	}
	f, err := os.OpenFile(s.Value, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		cause := errors.Unwrap(err).Error()
		if errors.Is(err, fs.ErrPermission) {
			cause = "this user may not write there"
		}
		return nil, fmt.Errorf("%s: can't write %s: %s; name a writable file in a directory that exists", s.Source, s.Value, cause)
	}
	return &sink{file: f, name: s.Source, replace: regular && mode == os.O_TRUNC}, nil
}

func isFile(f *os.File, info fs.FileInfo) bool {
	own, err := f.Stat()
	return err == nil && os.SameFile(own, info)
}

// inheritSinks takes over the descriptors that the two settings name, which
// may be the same.
func inheritSinks(reportFD, eventsFD supervisor.Setting) (report, events *sink, err error) {
	report, err = inheritSink(reportFD)
	if report != nil && eventsFD.Value == reportFD.Value {
		return report, report, nil
	}
	events, eventsErr := inheritSink(eventsFD)
	return report, events, cmp.Or(err, eventsErr)
}

func inheritSink(s supervisor.Setting) (*sink, error) {
	fd, err := strconv.Atoi(s.Value)
	if err != nil {
		return nil, nil // not set
	}
	if err := claimDescriptor(fd); err != nil {
		return nil, fmt.Errorf("%s: descriptor %d %w; pass it to memcap, as with %[2]d>FILE in a shell or pass_fds in Python", s.Source, fd, err)
	}
	if standard := []*os.File{os.Stdin, os.Stdout, os.Stderr}; fd < len(standard) {
		return &sink{file: standard[fd], name: s.Source}, nil
	}
	return &sink{file: os.NewFile(uintptr(fd), s.Source), name: s.Source}, nil
}
