//go:build linux && guest

package integration

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/rig"
)

func TestPodStaysInALimitedUnitAsUser(t *testing.T) {
	for _, fallback := range []string{"rlimit", "watch"} {
		t.Run(fallback, func(t *testing.T) {
			unit := rig.Service(t, "MemoryMax=128M")
			args := []string{"--fallback", fallback, "-m", "1G", "-c", "cat /proc/self/cgroup; exec hog 300 60"}
			r := rig.Call{In: unit, Args: args}.Run(t).Want(t, "oom/outer").WantBackend(t, fallback)
			if !strings.HasSuffix(r.Stdout, unit.Name+"\n") || !strings.Contains(r.Report.Hint, "128") {
				t.Errorf("want the command in %s, and that unit's limit in the hint\n%s", unit.Name, r)
			}
		})
	}
}

// With memcap's own check off, the kernel must still prefer the command to a larger agent.
func TestPodKernelPrefersTheCommandAsUserOnBookworm(t *testing.T) {
	const script = `hog 90 60 & agent=$!
until [ "$(awk '/RssAnon/ {print $2}' /proc/$agent/status)" -gt 90000 ]; do sleep 0.1; done
"$@"; kill $agent; wait $agent; echo "agent $?"`
	r := rig.Call{
		In:   rig.Service(t, "MemoryMax=160M", "OOMPolicy=continue"),
		Via:  []string{"sh", "-c", script, "sh"},
		Args: []string{"--backend", "watch", "--headroom", "off", "-m", "1G", "--", "hog", "300", "60"},
	}.Run(t).Want(t, "oom/outer")
	if r.Stdout != "agent 143\n" {
		t.Errorf("the kernel killed the agent\n%s", r)
	}
}

func TestPodSwappedPagesCountAsRoot(t *testing.T) {
	rig.Swap(t)
	run := func(extra ...string) *rig.Result {
		args := slices.Concat([]string{"--backend", "watch", "--headroom", "off", "-m", "96M"}, extra, []string{"--", "hog", "128", "1"})
		return rig.Call{In: rig.Service(t, "MemoryMax=64M"), Args: args}.Run(t)
	}
	run().Want(t, "oom/limit/certain")
	run("--swap", "128M").Want(t, "ok")
}

// podReader holds 52 MiB and reads a mapped file for ever, "in-order" or at random.
var podReader = rig.Program("pod-reader", func(args []string) int {
	podHold(52)
	fd, err := unix.Open(args[0], unix.O_RDONLY, 0)
	if err != nil {
		panic(err)
	}
	data, err := unix.Mmap(fd, 0, podFileSize, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	for at := 0; data[at] == 0; at = (at + 4096) % len(data) {
		if args[1] != "in-order" {
			at = rand.IntN(len(data))
		}
	}
	return 1
})

const podFileSize = 192 << 20

// podFile writes a file that is not in the page cache.
func podFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "large")
	rig.Must(t, "dd", "if=/dev/zero", "of="+path, "bs=1M", "count=192", "oflag=direct")
	if info, err := os.Stat(path); err != nil || info.Size() != podFileSize {
		t.Fatal(info, err)
	}
	return path
}

func TestPodThrashingAsUser(t *testing.T) {
	file := podFile(t)
	run := func(t *testing.T, flags string, argv ...string) *rig.Result {
		return rig.Run(t, slices.Concat(strings.Fields("-m 68M "+flags+" --"), argv)...)
	}
	reader := func(order string) []string { return append(slices.Clip(podReader), file, order) }
	for _, backend := range []string{"cgroup", "systemd"} {
		t.Run(backend, func(t *testing.T) {
			run(t, "--timeout 60s --backend "+backend, reader("random")...).Want(t, "oom/thrashing").WantStatus(t, 137)
		})
	}
	// These would run for ever, so the timeout shows that nothing else ended them.
	const outlast = "--backend cgroup --timeout 6s"
	t.Run("off", func(t *testing.T) {
		run(t, outlast+" --thrashing off", reader("random")...).Want(t, "timeout")
	})
	t.Run("scanning beside a large heap", func(t *testing.T) {
		run(t, outlast, reader("in-order")...).Want(t, "timeout")
	})
	t.Run("streaming", func(t *testing.T) {
		run(t, outlast, "sh", "-c", `while cat "$0" >/dev/null; do :; done`, file).Want(t, "timeout")
	})
	rig.NothingLeft(t)
}
