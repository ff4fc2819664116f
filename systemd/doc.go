// Package systemd holds a ceiling with a transient scope, made over D-Bus. It
// serves package supervisor, which is the one to import.
//
// A scope's cgroup vanishes with its last process, and its counters with it. So
// the scope is delegated and has two leaves: the keeper waits in one until the
// counters are read, and the command runs in the other, under the exact limits.
package systemd
