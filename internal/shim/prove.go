package shim

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	usualBash  = "/bin/bash"
	plainShell = "/bin/sh"
)

// shellFor returns a stand-in's interpreter, and whether it is here. An image
// with no shell installs them for another image, which may have no bash either:
// only a stand-in that is of no use without bash counts on one.
func shellFor(name string) (path string, found bool) {
	for _, path := range []string{usualBash, "/usr/bin/bash", findReal("bash")} {
		// A #! line has no quoting.
		if _, err := exec.LookPath(path); err == nil && !strings.ContainsAny(path, " \t\n") {
			return path, true
		}
	}
	if name == "bash" || !isProgram(name) {
		return usualBash, false
	}
	_, err := exec.LookPath(plainShell)
	return plainShell, err == nil
}

// findReal looks name up on PATH, passing over stand-ins. It may return "".
func findReal(name string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) && !isStandIn(path) {
			return path
		}
	}
	return ""
}

// prove calls a stand-in as a harness would, and has the command show that it
// is inside a run. The real program is never started: the shell plays its part.
func prove(ctx context.Context, dir, name, shell string) error {
	decoys, err := os.MkdirTemp(dir, ".memcap-new-")
	if err != nil {
		return cantWrite(dir, err)
	}
	defer func() { _ = os.RemoveAll(decoys) }()
	// A link would not do, as BusyBox goes by the name that it is called under.
	if err := os.WriteFile(filepath.Join(decoys, name), []byte("#!"+shell+"\neval \"$2\"\n"), 0o700); err != nil {
		return cantWrite(dir, err)
	}

	const probe = `echo "run=${MEMCAP_RUN:+yes}"`
	// The watch needs nothing of the machine, and changes nothing on it.
	env := []string{"PATH=" + dir + ":" + decoys, "MEMCAP_CONFIG=" + os.DevNull, "MEMCAP_MEMORY=64M", "MEMCAP_BACKEND=watch"}
	var argv []string
	switch name {
	case envFile:
		argv, env = []string{shell, "--norc", "-c", probe}, append(env, "BASH_ENV="+bashEnv(dir))
	case prefixFile:
		argv = []string{filepath.Join(dir, name), probe}
	default:
		argv = []string{filepath.Join(dir, name), "-c", probe}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.WaitDelay = env, time.Second
	out, err := cmd.CombinedOutput()
	if err == nil && string(out) == "run=yes\n" {
		return nil
	}
	saw := fmt.Sprintf("it printed %.400q", out)
	if len(out) == 0 && err != nil {
		saw = err.Error()
	}
	return fmt.Errorf("%s was written but does not intercept: %s; it needs /proc and a file system without noexec",
		filepath.Join(dir, name), saw)
}
