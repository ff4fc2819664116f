//go:build unix

package sigset

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// Name spells a signal as the report does.
func Name(sig unix.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return "SIG" + strconv.Itoa(int(sig))
}
