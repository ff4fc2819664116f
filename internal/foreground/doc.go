// Package foreground makes a process that stands in for a command look like
// that command to whoever signals it, and to its terminal.
package foreground
