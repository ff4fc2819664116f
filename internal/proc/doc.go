// Package proc reads processes from /proc, finds a process's descendants and
// signals them. A pid can be reused at any moment, so nothing is signalled by
// its number alone: see [Signal].
package proc
