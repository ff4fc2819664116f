package classify

import (
	"bytes"
	"testing"
)

// These functions work on several bytes at once, so each byte value is tried at
// each place in a word.
func TestWordwiseFunctions(t *testing.T) {
	for c := range 256 {
		for at := range 150 {
			text := bytes.Repeat([]byte("z"), 150)
			text[at] = byte(c)
			plain, eol, lower := len(text), -1, bytes.Clone(text)
			if c < ' ' || c > '~' {
				plain = at
			}
			if c == '\n' || c == '\r' {
				eol = at
			}
			if 'A' <= c && c <= 'Z' {
				lower[at] += 'a' - 'A'
			}
			if plainPrefix(text) != plain || lastEOL(text) != eol || lowerASCII(string(text)) != string(lower) {
				t.Fatalf("byte %#x at %d: plain to %d, line end at %d, lower case %q",
					c, at, plainPrefix(text), lastEOL(text), lowerASCII(string(text)))
			}
		}
	}
}
