package config

import "golang.org/x/sys/unix"

// Total returns the memory that a percentage is taken of.
func Total() (int64, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit), err
}
