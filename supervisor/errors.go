package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"syscall"

	"github.com/memcap/memcap/internal/pool"
	"github.com/memcap/memcap/internal/sigset"
)

// programError is a program that could not be found or executed.
type programError struct {
	name   string
	err    error
	detail string
}

func (e *programError) Error() string { return fmt.Sprintf("can't run %q: %s", e.name, e.detail) }
func (e *programError) Unwrap() error { return e.err }

func newProgramError(name string, err error) error {
	detail := err.Error()
	switch {
	case errors.Is(err, exec.ErrNotFound) && strings.ContainsAny(name, " |;"):
		detail = "command not found; use -c for a shell line"
	case errors.Is(err, exec.ErrNotFound):
		detail = "command not found; check the name and PATH"
	case errors.Is(err, fs.ErrNotExist):
		detail = "the file, or the interpreter that it names, does not exist; check the path"
	case errors.Is(err, fs.ErrPermission):
		detail = "not an executable file; check its mode (chmod +x) and that it is no directory"
	}
	return &programError{name, err, detail}
}

// interruption is a signal that came before the command could start.
type interruption syscall.Signal

func (i interruption) Error() string {
	return sigset.Name(syscall.Signal(i)) + " came during set-up; the command has not run"
}

// exitStatus is that of a run whose command did not start.
func exitStatus(err error) int {
	if sig, ok := errors.AsType[interruption](err); ok {
		return 128 + int(sig)
	}
	_, ofProgram := errors.AsType[*programError](err)
	switch {
	case ofProgram && (errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist)):
		return ExitNotFound
	case ofProgram:
		return ExitNotExecutable
	case errors.Is(err, pool.ErrQueueTimeout):
		return ExitQueueTimeout
	}
	return ExitFailure
}
