//go:build !linux

package foreground

// PassInterrupt does nothing here.
func PassInterrupt() {}

// LetGo does nothing here.
func LetGo(bool) {}
