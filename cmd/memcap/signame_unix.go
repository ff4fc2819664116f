//go:build unix

package main

import "golang.org/x/sys/unix"

func signalName(n int) string { return unix.SignalName(unix.Signal(n)) }
