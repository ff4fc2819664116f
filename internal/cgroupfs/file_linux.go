package cgroupfs

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Read returns a kernel file's content. It avoids package os, which would put
// each of these pollable files into the runtime's poller.
func Read(dir, name string) ([]byte, error) {
	path := dir + "/" + name
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	data := make([]byte, 0, 512)
	for {
		n, err := unix.Read(fd, data[len(data):cap(data)])
		switch {
		case err == unix.EINTR:
		case err != nil:
			return nil, &os.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return data, nil
		default:
			if data = data[:len(data)+n]; len(data) == cap(data) {
				data = slices.Grow(data, 3*len(data))
			}
		}
	}
}

// Int reads a file that holds one number. It reports false for "max" and for a
// file that can't be read.
func Int(dir, name string) (int64, bool) {
	data, err := Read(dir, name)
	if err != nil {
		return 0, false
	}
	n, err := strconv.ParseInt(string(bytes.TrimSpace(data)), 10, 64)
	return n, err == nil
}

// Field finds key among lines of the form "key 123".
func Field(data []byte, key string) (int64, bool) {
	for line := range bytes.Lines(data) {
		if len(line) > len(key) && line[len(key)] == ' ' && string(line[:len(key)]) == key {
			n, err := strconv.ParseInt(string(bytes.TrimSpace(line[len(key):])), 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}

// Words reads a file that holds a list, such as cgroup.controllers.
func Words(dir, name string) ([]string, error) {
	data, err := Read(dir, name)
	return strings.Fields(string(data)), err
}

// Write sets one value. It never creates the file, so a missing controller
// reads as ENOENT and not as EACCES.
func Write(dir, name, value string) error {
	if err := write(dir+"/"+name, value); err != nil {
		return fmt.Errorf("write %q to %s/%s: %w", value, dir, name, err)
	}
	return nil
}

func write(path, value string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	for {
		if _, err = unix.Write(fd, []byte(value)); err != unix.EINTR {
			return err
		}
	}
}
