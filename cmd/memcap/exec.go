package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"syscall"

	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/supervisor"
)

// execProgram replaces this process, and returns only on failure.
func execProgram(path string, args, env []string) error {
	err := syscall.Exec(path, args, env)
	if errors.Is(err, syscall.ENOEXEC) && gate.IsScript(path) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, args[1:]...), env)
	}
	return cannotRun(path, err)
}

// cannotRun ends memcap as a shell would for a program that it can't run.
func cannotRun(name string, err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		say(fmt.Sprintf("%s: not found; check its spelling and PATH", name))
		return exitStatus(supervisor.ExitNotFound)
	}
	say(fmt.Sprintf("%s: not executable (%v); check its mode and format", name, err))
	return exitStatus(supervisor.ExitNotExecutable)
}
