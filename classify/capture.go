package classify

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Capture keeps the head and the tail of the output written to it, in bounded
// memory. It keeps them twice, once with crash dumps shrunk, since only the
// verdict can tell which is wanted. It is not safe for concurrent use.
type Capture struct {
	whole   window
	trimmed trimmer
}

// NewCapture returns a Capture that can fill an excerpt of up to max bytes.
func NewCapture(max int) *Capture {
	w := window{size: max/2 + max%2}
	if max < 0 {
		w.size = 0
	}
	return &Capture{whole: w, trimmed: trimmer{out: w}}
}

// Write adds p to the output. It never fails.
func (c *Capture) Write(p []byte) (int, error) {
	c.whole.write(p)
	c.trimmed.write(p)
	return len(p), nil
}

// Excerpts returns the captured outputs as valid UTF-8 of at most max bytes
// together. Each cut is marked with its size, unless max leaves no room even
// for the mark. If the verdict is [OOM], crash dumps shrink to the lines that
// explain the failure. A nil Capture is an empty output.
func Excerpts(f Finding, max int, stdout, stderr *Capture) (out, err string) {
	if max <= 0 {
		return "", ""
	}
	o, e := stdout.view(f.Verdict), stderr.view(f.Verdict)
	// Each is sure of half, and takes what the other leaves.
	err = e.excerpt(max - min(len(o.excerpt(max)), max/2))
	return o.excerpt(max - len(err)), err
}

// AgentText joins a finding and the excerpts into one text for a model: the
// hint, any warnings, standard output, standard error.
func AgentText(f Finding, stdout, stderr string) string {
	parts := []string{f.Hint}
	for _, w := range f.Warnings {
		parts = append(parts, "[memcap: "+w+"]")
	}
	var text strings.Builder
	for _, part := range append(parts, stdout, stderr) {
		if part != "" && text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
			text.WriteByte('\n')
		}
		text.WriteString(part)
	}
	if stdout == "" && stderr == "" && text.Len() > 0 {
		text.WriteByte('\n')
	}
	return text.String()
}

func (c *Capture) view(v Verdict) *window {
	switch {
	case c == nil:
		return &window{}
	case v == OOM:
		return c.trimmed.finished()
	}
	return &c.whole
}

// A window holds the first size bytes of a stream and at least the last size.
type window struct {
	size       int
	head, tail []byte
	total      int64
}

func (w *window) write(p []byte) {
	w.total += int64(len(p))
	n := min(len(p), w.size-len(w.head))
	w.head, p = append(w.head, p[:n]...), p[n:]
	switch {
	case len(p) >= w.size:
		w.tail, p = w.tail[:0], p[len(p)-w.size:]
	case len(w.tail)-w.size > w.size:
		w.tail = w.tail[:copy(w.tail, w.tail[len(w.tail)-w.size:])]
	}
	w.tail = append(w.tail, p...)
}

func (w *window) clone() window {
	return window{w.size, slices.Clone(w.head), slices.Clone(w.tail), w.total}
}

const replacement = string(utf8.RuneError)

// excerpt renders the window in at most limit bytes.
func (w *window) excerpt(limit int) string {
	head, tail := w.head, w.tail[max(0, len(w.tail)-w.size):]
	if w.total == int64(len(head)+len(tail)) {
		head = slices.Concat(head, tail)
		tail = head
		if text := bytes.ToValidUTF8(head, []byte(replacement)); len(text) <= limit {
			return string(text)
		}
	}
	room := limit - len(cutMark(w.total)) - 1
	if room < 0 {
		return strings.ToValidUTF8(string(fitHead(head, limit)), replacement)
	}
	head, tail = fitHead(head, room/2), fitTail(tail, room-room/2)
	// Cut between lines where that costs little.
	if i := bytes.LastIndexByte(head, '\n'); i >= len(head)/2 {
		head = head[:i+1]
	}
	if i := bytes.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	mark := cutMark(w.total - int64(len(head)+len(tail)))
	if len(head) > 0 && head[len(head)-1] != '\n' {
		mark = "\n" + mark
	}
	return strings.ToValidUTF8(string(head)+mark+string(tail), replacement)
}

func cutMark(size int64) string { return fmt.Sprintf("[memcap: %d bytes cut]\n", size) }

// fitHead returns the whole characters at the start of p that fit in room
// bytes once made valid.
func fitHead(p []byte, room int) []byte {
	n, b := 0, budget{room: room}
	for utf8.FullRune(p[n:]) {
		r, size := utf8.DecodeRune(p[n:])
		if !b.spend(r, size) {
			break
		}
		n += size
	}
	return p[:n]
}

// fitTail is fitHead for the end of p.
func fitTail(p []byte, room int) []byte {
	n, b := len(p), budget{room: room}
	for n > 0 {
		r, size := utf8.DecodeLastRune(p[:n])
		if !b.spend(r, size) {
			break
		}
		n -= size
	}
	return p[n:]
}

// A budget counts bytes as ToValidUTF8 writes them: one replacement character
// for each run of invalid ones.
type budget struct {
	room  int
	inRun bool
}

func (b *budget) spend(r rune, size int) bool {
	invalid := r == utf8.RuneError && size == 1
	if !invalid || !b.inRun {
		b.room -= utf8.RuneLen(r)
	}
	b.inRun = invalid
	return b.room >= 0
}
