//go:build !unix

package main

import "errors"

func claimDescriptor(fd int) error {
	if fd != 1 && fd != 2 {
		return errors.New("can't be inherited on this system, which has only 1 and 2")
	}
	return nil
}

// outliveBrokenPipes has nothing to do where there is no SIGPIPE.
func outliveBrokenPipes() {}
