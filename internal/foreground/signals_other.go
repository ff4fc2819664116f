//go:build !linux

package foreground

// PassInterrupt does nothing here.
func PassInterrupt() {}
