// Package sigset reads and sets signal state behind the Go runtime's back,
// where os/signal can't: per-thread masks and the default action. It also
// names signals.
package sigset
