// Package enclosing reads the memory limits that a process already lives
// under, such as its container's or its systemd unit's, on cgroup v2 or v1. It
// writes nothing.
package enclosing
