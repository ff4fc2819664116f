package config

import "golang.org/x/sys/unix"

// Total returns the memory that a percentage is taken of.
func Total() (int64, error) {
	n, err := unix.SysctlUint64("hw.memsize")
	return int64(n), err
}
