// Package cgroupfs finds, reads and writes cgroup files. It holds no policy,
// and keeps an absent value apart from zero, which containerd/cgroups does not.
package cgroupfs
