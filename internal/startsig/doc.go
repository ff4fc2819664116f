// Package startsig gives the memcap binary the signal state that it was started
// with, so that the command inherits that and not the Go runtime's.
package startsig
