// Package cgroup holds a ceiling with a fresh child of a delegated cgroup v2.
// It serves package supervisor, which is the one to import.
//
// A writable directory is no proof of delegation: root can write anywhere, and
// a user owns all of user@UID.service. Writing there does harm, for systemd
// stops a whole undelegated service when a cgroup inside it is OOM-killed.
package cgroup
