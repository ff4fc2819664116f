package classify

import "strings"

// maxLine is how much of a line is matched. Of a longer one it is the end,
// where a message lands that interrupts other output.
const maxLine = 1024

// A Scanner looks for reports of memory failures in the output written to it.
// It uses a fixed amount of memory, and what it finds does not depend on how
// the output is split into writes.
//
// The zero value is ready to use. A Scanner is not safe for concurrent use.
type Scanner struct {
	line    []byte // the end of the line that is still open
	written int64
	matches [kinds]match // the latest of each kind
	last    incident
}

// A match is a line that reports a failure.
type match struct {
	text     string
	end      int64 // its place in the stream
	standing standing
	program  string // of its signature, if it has one
}

// An incident is what one failure has printed so far. It outlives Reset.
type incident struct {
	program string
	seen    [(len(signatures) + 63) / 64]uint64
	end     int64 // of its latest message
	chained bool  // the next message is announced as part of this failure
	closed  bool  // by Reset
}

// Write scans p. It never fails.
func (s *Scanner) Write(p []byte) (int, error) {
	start := s.written
	s.written += int64(len(p))
	first := indexEOL(p)
	if first < 0 {
		s.hold(p)
		return len(p), nil
	}
	s.hold(p[:first])
	s.examine(s.line, start+int64(first))
	s.line = s.line[:0]

	last := lastEOL(p)
	filter := sharedPrefilter()
	for at := first; at < last; {
		hit := filter.index(p[at : last+1])
		if hit < 0 {
			break
		}
		// The hit may be the line end before its line, but never the one after.
		hit += at
		end := hit + 1 + indexEOL(p[hit+1:])
		from := max(at, end-maxLine)
		from += lastEOL(p[from:max(from, hit+1)]) + 1
		s.examine(p[from:end], start+int64(end))
		at = end
	}
	s.hold(p[last+1:])
	return len(p), nil
}

// Found reports whether a complete line since the last Reset may report a
// memory failure. It is cheap; [Judge] has the last word.
func (s *Scanner) Found() bool {
	for k := range s.matches {
		if kind(k) != startingUp && s.matches[k].standing >= worded {
			return true
		}
	}
	return false
}

// Reset forgets the matches, for a stream that carries many commands' output.
// Later lines of the crash report that was just found do not match again; the
// same failure happening once more does.
func (s *Scanner) Reset() {
	s.matches = [kinds]match{}
	s.last.closed = true
}

// finished returns the scanner as it would be if the stream ended here.
func (s *Scanner) finished() *Scanner {
	if s == nil {
		return &Scanner{}
	}
	c := *s
	c.examine(c.line, c.written)
	return &c
}

// hold adds p to the open line.
func (s *Scanner) hold(p []byte) {
	p = p[max(0, len(p)-maxLine):]
	if over := len(s.line) + len(p) - maxLine; over > 0 {
		s.line = s.line[:copy(s.line, s.line[over:])]
	}
	s.line = append(s.line, p...)
}

// examine matches one line, which ends at offset end of the stream.
func (s *Scanner) examine(raw []byte, end int64) {
	if len(raw) == 0 {
		return
	}
	// Whichever way a line came here, the same test admits it.
	if !sharedPrefilter().admits(raw) {
		return
	}
	line := afterProgress(visible(raw))
	if strings.HasPrefix(line, pythonChain) {
		s.last.chained = end-s.last.end <= int64(len(raw))+8
		return
	}
	k, st, sig := recognise(line)
	if st == unrelated || s.last.absorbs(sig, end) {
		return
	}
	if st >= s.matches[k].standing {
		s.matches[k] = match{text: line, end: end, standing: st}
		if sig >= 0 {
			s.matches[k].program = signatures[sig].program
		}
	}
}

// pythonChain joins two tracebacks of one failure.
const pythonChain = "During handling of the above exception"

// absorbs notes a message, of signatures[sig] if sig is not negative, and
// reports whether it only continues a failure that is already dealt with.
func (in *incident) absorbs(sig int, end int64) bool {
	continues := in.chained
	program, word, bit := "", 0, uint64(0)
	if sig >= 0 {
		program, word, bit = signatures[sig].program, sig/64, 1<<(sig%64)
		continues = continues || signatures[sig].sequel && program == in.program && in.seen[word]&bit == 0
	}
	if !continues {
		*in = incident{program: program}
	}
	in.seen[word] |= bit
	in.chained, in.end = false, end
	return in.closed
}
