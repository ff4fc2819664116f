package proc

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Dir returns the directory of process pid.
func Dir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// Vanished reports whether err means that the process is no more.
func Vanished(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH)
}

// A Reader reads files of /proc through one buffer, so that sampling makes
// little garbage. What a method returns is valid until the next call. The zero
// value is ready for use.
type Reader struct {
	buf []byte
}

// File returns the content of the file at path.
func (r *Reader) File(path string) ([]byte, error) {
	return r.fileAt(unix.AT_FDCWD, path)
}

func (r *Reader) fileAt(dir int, path string) ([]byte, error) {
	fd, err := open(dir, path, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	r.buf = r.buf[:0]
	for {
		r.buf = slices.Grow(r.buf, 2048)
		n, err := unix.Read(fd, r.buf[len(r.buf):cap(r.buf)])
		switch {
		case err == unix.EINTR:
		case err != nil:
			return nil, err
		case n == 0:
			return r.buf, nil
		default:
			r.buf = r.buf[:len(r.buf)+n]
		}
	}
}

// Line reads a one-line file afresh from an open descriptor, in one call.
func (r *Reader) Line(fd int) ([]byte, error) {
	r.buf = slices.Grow(r.buf[:0], 2048)
	for {
		n, err := unix.Pread(fd, r.buf[:cap(r.buf)], 0)
		if err != unix.EINTR {
			return r.buf[:max(n, 0)], err
		}
	}
}

// Numbered lists the entries of a directory that are numbers: the processes in
// /proc, or the threads in /proc/PID/task. The result is the caller's to keep.
func (r *Reader) Numbered(path string) ([]int, error) {
	fd, err := open(unix.AT_FDCWD, path, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	r.buf = slices.Grow(r.buf[:0], 4096)
	var ids []int
	for {
		n, err := unix.Getdents(fd, r.buf[:cap(r.buf)])
		if err == unix.EINTR {
			continue
		}
		if err != nil || n == 0 {
			return ids, err
		}
		_, _, names := unix.ParseDirent(r.buf[:n], -1, nil)
		for _, name := range names {
			if id, _ := Number([]byte(name)); id > 0 {
				ids = append(ids, int(id))
			}
		}
	}
}

// Open opens a file for [Reader.Line].
func Open(path string) (int, error) { return open(unix.AT_FDCWD, path, 0) }

func open(dir int, path string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(dir, path, unix.O_RDONLY|unix.O_CLOEXEC|flags, 0)
		if err != unix.EINTR {
			return fd, err
		}
	}
}

// Number parses the digits at the start of data, after any blanks, and returns
// what follows them.
func Number(data []byte) (n int64, rest []byte) {
	i := 0
	for i < len(data) && (data[i] == ' ' || data[i] == '\t') {
		i++
	}
	for ; i < len(data) && '0' <= data[i] && data[i] <= '9'; i++ {
		n = n*10 + int64(data[i]-'0')
	}
	return n, data[i:]
}

// Value returns what follows key in a file such as status or smaps_rollup. The
// key includes its colon, and is not on the first line.
func Value(data []byte, key string) ([]byte, bool) {
	_, rest, ok := bytes.Cut(data, []byte("\n"+key))
	rest, _, _ = bytes.Cut(rest, []byte("\n"))
	return bytes.TrimSpace(rest), ok
}

// Bytes returns the size on a line such as "RssAnon:  112 kB".
func Bytes(data []byte, key string) (int64, bool) {
	value, ok := Value(data, key)
	n, _ := Number(value)
	return n << 10, ok
}
