// Package rlimit holds a ceiling with RLIMIT_AS, which needs no privilege and
// no cgroup. It serves package supervisor, which is the one to import.
//
// The limit is per process and counts reservations, so the tree watch joins it
// to add up real use. It is set between fork and exec, never on the caller.
package rlimit
