//go:build linux

package integration

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// Every other test trusts the hog to take what it is told to, and no more.
func TestHogOnHost(t *testing.T) {
	p := rig.Start(t, exec.Command("hog", "100"))
	p.Wait(t).WantStatus(t, 0)
	if kib := p.Cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; kib < 99<<10 {
		t.Errorf("hog 100 touched %d KiB", kib)
	}

	rig.Exec(t, "sh", "-c", "ulimit -v 16384; hog 12").WantStatus(t, 0)
	r := rig.Exec(t, "sh", "-c", "ulimit -v 16384; hog 17").WantStatus(t, 1)
	if !strings.Contains(r.Stderr, "Cannot allocate memory") {
		t.Errorf("a refused hog does not say so\n%s", r)
	}
	for _, size := range []string{"2049", "-1", "1G", ""} {
		rig.Exec(t, "hog", size).WantStatus(t, 2)
	}
}
