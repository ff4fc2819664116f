//go:build linux && !guest

package integration

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// As in an init container, the root holds the binary alone: no shell, /proc,
// /dev or /tmp. The stand-ins are then used from outside it.
func TestShimInstallWithNoShell(t *testing.T) {
	rig.Need(t, "/bin/bash")
	root := t.TempDir()
	rig.Must(t, "sh", "-c", `cp "$(command -v memcap)" "$0"`, root)
	inRoot := func(args ...string) *exec.Cmd {
		cmd := exec.Command("/memcap", args...)
		cmd.Dir, cmd.Env, cmd.Stdin = "/", []string{}, strings.NewReader("")
		cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root}
		if os.Getuid() != 0 {
			cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
			cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
			cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
		}
		return cmd
	}
	if _, err := inRoot("version").Output(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Skipf("needs chroot and a static binary: %v", err)
	}
	r := rig.Start(t, inRoot("shim", "install", "--dir", "/it's here", "hog", "printenv", "no-such")).Wait(t).WantStatus(t, 0)
	for _, want := range []string{"bash is not proved: it needs /bin/bash", "hog is not proved: it needs /bin/sh"} {
		if !strings.Contains(r.Stderr, want) || strings.Contains(r.Stderr, "proved to intercept") {
			t.Errorf("want %q\n%s", want, r)
		}
	}

	dir := root + "/it's here"
	idle := append(harnessEnv(os.Environ()), "HOME="+root, "MEMCAP_CONFIG=", "PATH="+dir+":"+os.Getenv("PATH"))
	capped := idle.with("MEMCAP_MEMORY=48M", "MEMCAP_BACKEND=watch")
	harnessHint(t, capped.run(t, "bash", "-c", "hog 200 20").WantStatus(t, 137).Stderr)
	shells := [][]string{nil}
	if _, err := exec.LookPath("busybox"); err == nil {
		shells = append(shells, []string{"busybox", "sh"})
	}
	for _, shell := range shells {
		run := func(e harnessEnv, name string, args ...string) *rig.Result {
			return e.run(t, append(append(shell, dir+"/"+name), args...)...)
		}
		harnessHint(t, run(capped, "hog", "200", "20").WantStatus(t, 137).Stderr)
		run(capped, "printenv", "MEMCAP_RUN").WantStatus(t, 0)
		run(idle, "printenv", "MEMCAP_RUN").WantStatus(t, 1)
		run(capped, "no-such").WantStatus(t, 127)
	}
}
