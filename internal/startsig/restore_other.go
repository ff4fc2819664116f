//go:build !linux

package startsig

// Restore does nothing here: only SIGHUP and SIGINT stay ignored.
func Restore() {}
