package gate

import (
	"bytes"
	"os"
)

// IsScript reports whether a file that the kernel won't execute is text, which
// shells then hand to sh, and not a program for another machine.
func IsScript(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	head := make([]byte, 128)
	n, _ := f.Read(head)
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return !bytes.Contains(line, []byte{0})
}
