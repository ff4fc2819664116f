//go:build !unix

package sigset

import (
	"strconv"
	"syscall"
)

// Name knows only the signal that bears on a verdict.
func Name(sig syscall.Signal) string {
	if sig == syscall.SIGKILL {
		return "SIGKILL"
	}
	return "SIG" + strconv.Itoa(int(sig))
}
