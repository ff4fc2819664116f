package stream

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// readBackSize bounds the cost of scanning a file. A program that runs out of
// memory says so near the end.
const readBackSize = 32 << 20

// A readBack scans what the command added to a regular file that it inherited.
type readBack struct {
	file  *os.File
	start int64
	tap   *Tap
}

// position is where the next write to f will land.
func position(f *os.File) int64 {
	if flags, _ := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0); flags&unix.O_APPEND != 0 {
		var st unix.Stat_t
		_ = unix.Fstat(int(f.Fd()), &st)
		return st.Size
	}
	offset, _ := unix.Seek(int(f.Fd()), 0, io.SeekCurrent)
	return offset
}

// scan reports whether the file could be read.
func (b *readBack) scan() bool {
	end := position(b.file)
	if end < b.start { // it was truncated
		b.start = 0
	}
	if end == b.start {
		return true
	}
	// The descriptor is likely open for writing only.
	f, err := os.Open("/proc/self/fd/" + strconv.Itoa(int(b.file.Fd())))
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	start := max(b.start, end-readBackSize)
	_, err = io.Copy(b.tap, io.NewSectionReader(f, start, end-start))
	return err == nil
}
