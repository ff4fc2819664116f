package classify

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A carriage return ends a line too: progress meters write nothing else.
func indexEOL(p []byte) int {
	// Short steps keep a stream with only one of the two ends linear.
	const step = 512
	for at := 0; at < len(p); at += step {
		part := p[at:min(at+step, len(p))]
		i := bytes.IndexByte(part, '\n')
		if i >= 0 {
			part = part[:i]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return at + cr
		}
		if i >= 0 {
			return at + i
		}
	}
	return -1
}

func lastEOL(p []byte) int {
	// bytes.LastIndexByte is not vectorised, so whole steps are passed first.
	const step = 64
	end := len(p)
	for end > step && indexEOL(p[end-step:end]) < 0 {
		end -= step
	}
	for end > 0 && p[end-1] != '\n' && p[end-1] != '\r' {
		end--
	}
	return end - 1
}

// visible returns a line without terminal escapes, trailing space, and any
// binary data that came before its text.
func visible(raw []byte) string {
	plain := plainPrefix(raw)
	if plain == len(raw) {
		return string(bytes.TrimRight(raw, " "))
	}
	text := append(make([]byte, 0, maxLine), raw[:plain]...)
	raw = raw[plain:]
	garbled := false
	for len(raw) > 0 {
		r, n := utf8.DecodeRune(raw)
		switch {
		case r == '\x1b':
			n = escapeLen(raw)
		case r == '\a':
		case r == utf8.RuneError && n == 1, r != '\t' && unicode.IsControl(r):
			garbled = true
		default:
			if garbled {
				text, garbled = text[:0], false
			}
			text = append(text, raw[:n]...)
		}
		raw = raw[n:]
	}
	return string(bytes.TrimRight(text, " \t"))
}

// plainPrefix returns how many bytes at the start of p are printable ASCII.
func plainPrefix(p []byte) int {
	const ones = 0x0101010101010101
	i := 0
	for ; i+8 <= len(p); i += 8 {
		if word := binary.LittleEndian.Uint64(p[i:]); (word|(word-' '*ones)|(word+ones))&(0x80*ones) != 0 {
			break
		}
	}
	for i < len(p) && ' ' <= p[i] && p[i] <= '~' {
		i++
	}
	return i
}

// afterProgress drops a row of dots, or the like, that a message ran on from.
func afterProgress(line string) string {
	if line == "" || line[0] == ' ' || line[0] == '\t' {
		return line
	}
	if rest := strings.TrimLeft(line, line[:1]); len(line)-len(rest) >= 5 {
		return rest
	}
	return line
}

// escapeLen returns the length of the terminal escape that p starts with.
func escapeLen(p []byte) int {
	if len(p) < 3 {
		return len(p)
	}
	switch p[1] {
	case '[':
		for i := 2; i < len(p); i++ {
			if p[i] >= '@' && p[i] <= '~' {
				return i + 1
			}
		}
	case ']':
		if i := bytes.IndexAny(p[2:], "\a\x1b"); i >= 0 {
			return i + 2
		}
	case '(', ')':
		return 3
	case '\\', '=', '>', '7', '8':
		return 2
	}
	return 1
}
