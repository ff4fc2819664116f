package classify

import (
	"bytes"
	"fmt"
	"slices"
)

// A trimmer copies a stream to a window, shrinking the crash dumps in it.
type trimmer struct {
	out  window
	line []byte // the open line, while it is short enough to be a dump's
	long bool   // the open line is not, and is passing through

	dump *dumpFormat // the dump being read, if any
	kept int         // how many of its first telling lines were passed on
	last []byte      // its latest lines, if the format keeps its end
	// What was left out of it so far. A single line is not worth a mark.
	cutLines, cutBytes int64
	firstCut           []byte
}

// maxDumpLine is the longest line that can belong to a dump.
const maxDumpLine = 4096

func (t *trimmer) write(p []byte) {
	for len(p) > 0 {
		n := bytes.IndexByte(p, '\n') + 1
		ended := n > 0
		if !ended {
			n = len(p)
		}
		part := p[:n]
		p = p[n:]
		switch {
		case t.long || len(t.line)+n > maxDumpLine:
			t.endDump()
			t.out.write(t.line)
			t.out.write(part)
			t.line, t.long = t.line[:0], !ended
		case ended && len(t.line) == 0:
			t.take(part)
		case ended:
			t.take(append(t.line, part...))
			t.line = t.line[:0]
		default:
			t.line = append(t.line, part...)
		}
	}
}

// take handles one whole line.
func (t *trimmer) take(raw []byte) {
	line := bytes.TrimRight(raw, "\r\n")
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = []byte(visible(line))
	}
	if t.dump != nil && !t.dump.holds(line) {
		t.endDump()
	}
	if t.dump == nil {
		t.dump = dumpStartedBy(line)
	}
	switch d := t.dump; {
	case d == nil:
		t.out.write(raw)
	case t.kept < d.keepFirst && d.tells(line):
		t.kept++
		t.out.write(raw)
	default:
		t.last = append(t.last, raw...)
		if d.keepLast == 0 || bytes.Count(t.last, []byte{'\n'}) > d.keepLast {
			t.cutOldest()
		}
	}
}

func (t *trimmer) cutOldest() {
	n := bytes.IndexByte(t.last, '\n') + 1
	if n == 0 {
		n = len(t.last)
	}
	if t.cutLines == 0 {
		t.firstCut = append(t.firstCut[:0], t.last[:n]...)
	}
	t.cutLines++
	t.cutBytes += int64(n)
	t.last = t.last[:copy(t.last, t.last[n:])]
}

func (t *trimmer) endDump() {
	switch {
	case t.dump == nil:
		return
	case t.cutLines == 1:
		t.out.write(t.firstCut)
	case t.cutLines > 1:
		t.out.write(fmt.Appendf(nil, "[memcap: %d lines (%d bytes) of %s cut]\n", t.cutLines, t.cutBytes, t.dump.name))
	}
	t.out.write(t.last)
	t.dump, t.kept, t.last, t.cutLines, t.cutBytes = nil, 0, t.last[:0], 0, 0
}

// finished returns the window as it would be if the stream ended here.
func (t *trimmer) finished() *window {
	c := *t
	c.out, c.last, c.firstCut = t.out.clone(), slices.Clone(t.last), slices.Clone(t.firstCut)
	// A line with no end is never kept ahead of the mark, which needs its own.
	if c.dump != nil && len(c.line) > 0 && c.dump.keepLast == 0 && c.cutLines > 1 && c.dump.holds(c.line) {
		c.cutLines++
		c.cutBytes += int64(len(c.line))
		c.line = nil
	}
	c.endDump()
	c.out.write(c.line)
	return &c.out
}
