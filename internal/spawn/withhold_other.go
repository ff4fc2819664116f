//go:build unix && !linux

package spawn

import "syscall"

// Withhold keeps an inherited descriptor from the command.
func Withhold(fd int) { syscall.CloseOnExec(fd) }
