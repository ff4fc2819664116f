// Package early, imported by the memcap binary alone, starts a run's keeper as
// soon as package os is ready. The two Go runtimes then start up side by side,
// where one would otherwise wait for the other.
package early
