//go:build !linux && !darwin

package config

import "errors"

// Total returns the memory that a percentage is taken of.
func Total() (int64, error) {
	return 0, errors.New("memcap does not read the size of RAM on this system")
}
