//go:build !linux

package spawn

// Dismiss does nothing where there is no keeper.
func Dismiss() {}
