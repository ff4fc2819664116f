//go:build !unix

package main

// signalName knows only the signal that bears on a verdict.
func signalName(n int) string {
	if n == 9 {
		return "SIGKILL"
	}
	return ""
}
