// Package startsig gives the memcap binary the signal state that it was started
// with, so that the command inherits that and not the Go runtime's.
package startsig

import (
	"os"

	"github.com/memcap/memcap/internal/foreground"
)

// Exit ends the process as the command ended.
func Exit(status int) {
	foreground.PassInterrupt()
	os.Exit(status)
}
