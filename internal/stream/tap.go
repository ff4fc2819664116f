// Package stream carries a command's output to where it was going, and shows it
// to the scanner on the way.
package stream

import (
	"bytes"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/memcap/memcap/classify"
)

// A Tap sees one output. Its writes never fail.
type Tap struct {
	mu      sync.Mutex
	scanner classify.Scanner
	// Capture and Log, if set, get every byte too.
	Capture *classify.Capture
	Log     *Log
}

func (t *Tap) Write(p []byte) (int, error) {
	t.write(p, false)
	return len(p), nil
}

// write takes p, or with toMatch only as far as the first line that the scanner
// finds, and returns how much.
func (t *Tap) write(p []byte, toMatch bool) int {
	t.mu.Lock()
	if toMatch {
		n := 0
		for line := range bytes.Lines(p) {
			_, _ = t.scanner.Write(line)
			if n += len(line); t.scanner.Found() {
				break
			}
		}
		p = p[:n]
	} else {
		_, _ = t.scanner.Write(p)
	}
	if t.Capture != nil {
		_, _ = t.Capture.Write(p)
	}
	t.mu.Unlock()
	if t.Log != nil {
		t.Log.write(p)
	}
	return len(p)
}

// Inspect calls f while no write is under way.
func (t *Tap) Inspect(f func(*classify.Scanner)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f(&t.scanner)
}

// Close returns the scanner and the capture. Later writes do not reach them.
func (t *Tap) Close() (*classify.Scanner, *classify.Capture) {
	t.mu.Lock()
	defer t.mu.Unlock()
	scanner, capture := t.scanner, t.Capture
	t.scanner, t.Capture = classify.Scanner{}, nil
	return &scanner, capture
}

// A Log takes both outputs, until its first error.
type Log struct {
	To  io.Writer
	mu  sync.Mutex
	err atomic.Pointer[error]
}

func (l *Log) write(p []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Err() == nil {
		if _, err := l.To.Write(p); err != nil {
			l.err.Store(&err)
		}
	}
}

// Err returns that error, without waiting for a write that is stuck.
func (l *Log) Err() error {
	if err := l.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Same reports whether two outputs lead to one place.
func Same(a, b io.Writer) (same bool) {
	if a == nil || b == nil {
		return false
	}
	if fa, ok := a.(*os.File); ok {
		if fb, ok := b.(*os.File); ok {
			sa, errA := fa.Stat()
			sb, errB := fb.Stat()
			return errA == nil && errB == nil && os.SameFile(sa, sb)
		}
	}
	defer func() { _ = recover() }() // not every type can be compared
	return a == b
}
