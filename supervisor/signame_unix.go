//go:build unix

package supervisor

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func signalName(sig unix.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return fmt.Sprintf("SIG%d", sig)
}
