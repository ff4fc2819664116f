package main

import (
	"errors"
	"os"
	"os/exec"

	"github.com/memcap/memcap/supervisor"
)

func init() {
	register(&command{
		name: "delegate", rank: 31, operands: anyNumber, wraps: true,
		usage:   []string{"[--] AGENT [ARG...]"},
		summary: "start an agent so that its runs can use the cgroup backend",
		about: `A cgroup that holds a process can't give memory limits to its children. This moves to a leaf of the delegated cgroup that it was started in, and becomes AGENT. Each run of the agent's then gets a cgroup beside that leaf.

Use it in a unit with Delegate=yes, or as the entry point of a container with a writable cgroup tree. Anywhere else it exits with status 125, and the agent is not started.`,
		examples: []example{
			{"Start an agent in a delegated scope", "systemd-run --user --scope -p Delegate=yes memcap delegate -- gptme"},
		},
		run: delegate,
	})
}

func delegate(in *invocation) error {
	if len(in.args) == 0 {
		return in.usageError("no agent to start")
	}
	path, err := exec.LookPath(in.args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return cannotRun(in.args[0], errors.Unwrap(err))
	}
	if err := supervisor.Delegate(); err != nil {
		return err
	}
	return execProgram(path, in.args, os.Environ())
}
