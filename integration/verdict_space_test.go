//go:build linux

package integration

import (
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

func TestLiftedAddressSpaceIsNotBlamedOnHost(t *testing.T) {
	rig.Need(t, "python3")
	const crash = `import mmap, os, time
space = mmap.mmap(-1, 200 << 20, prot=0)
time.sleep(0.3)
os.kill(os.getpid(), 11)`
	r := rig.Run(t, "--backend", "rlimit", "-m", "64M", "--address-space", "unlimited", "--", "python3", "-c", crash)
	if r.Want(t, "signaled"); strings.Contains(string(r.JSON), "RLIMIT_AS") {
		t.Errorf("the report names a limit that was not set\n%s", r)
	}
}

func TestInheritedAddressSpaceIsBlamedOnHost(t *testing.T) {
	rig.Need(t, "python3")
	r := rig.Call{
		Via:  []string{"sh", "-c", `ulimit -v 4194304; exec "$@"`, "sh"},
		Args: []string{"--backend", "watch", "-m", "64M", "--", "python3", "-c", "import mmap; mmap.mmap(-1, 5 << 30, prot=0)"},
	}.Run(t).Want(t, "oom/limit/likely")
	if !strings.Contains(r.Report.Hint, "ulimit -v") || !strings.Contains(r.Report.Hint, "4G") {
		t.Errorf("want the inherited limit in the hint\n%s", r)
	}
}
