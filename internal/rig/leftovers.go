//go:build linux

package rig

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var reported = map[string]bool{}

// NothingLeft fails the test unless every process that the tests started soon
// ends and, in a guest, every run's cgroup and unit goes too. It looks at the
// whole test binary's doings, so it is not for parallel tests.
func NothingLeft(t testing.TB) {
	t.Helper()
	var left []string
	clean := within(Patience/6, func() bool {
		left = nil
		for _, pid := range processes() {
			args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			left = append(left, fmt.Sprintf("process %d: %q", pid, args))
		}
		if InGuest() && left == nil {
			left = slices.DeleteFunc(append(cgroups(), units(t)...), func(s string) bool { return reported[s] })
		}
		return len(left) == 0
	})
	if clean {
		return
	}
	t.Errorf("left behind:\n%s", strings.Join(left, "\n"))
	// Later tests should not fail for this one's leftovers.
	for _, s := range left {
		reported[s] = true
	}
	for _, pid := range processes() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	within(time.Second, func() bool { return processes() == nil })
}

// processes finds what inherited our mark or runs a program that we built.
func processes() (pids []int) {
	mark := []byte(envMark + "=" + os.Getenv(envMark) + "\x00")
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		exe, err := os.Readlink("/proc/" + entry.Name() + "/exe")
		if err != nil {
			continue // the kernel's, another user's, or dead
		}
		env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		if exe == Memcap() || exe == Hog() || bytes.Contains(env, mark) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// cgroups lists those of runs. A pool's slice is meant to last.
func cgroups() (left []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && strings.HasPrefix(d.Name(), "memcap-") && !strings.HasSuffix(path, ".slice") {
			left = append(left, "cgroup "+path)
		}
		return nil
	})
	return left
}

// units lists the scopes of runs, failed ones too.
func units(t testing.TB) (left []string) {
	t.Helper()
	for line := range strings.Lines(Systemctl(t, "list-units", "--all", "--plain", "--no-legend", "memcap*.scope")) {
		left = append(left, "unit "+strings.TrimSpace(line))
	}
	return left
}
