//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

func TestPodTreeIsAddedUpAsUser(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		rig.Run(t, "--backend", backend, "-m", "128M", "-c", "for i in 1 2 3 4; do hog 80 60 & done; wait").
			Want(t, "oom/limit/certain").WantStatus(t, 137)
		rig.NothingLeft(t)
	})
}

func TestPodDetachedProcessesCountAsUser(t *testing.T) {
	rig.Need(t, "setsid")
	for _, backend := range []string{"rlimit", "watch"} {
		t.Run(backend, func(t *testing.T) {
			r := rig.Run(t, "--backend", backend, "-m", "48M", "-c", "(setsid hog 30 60 &); (env -i "+rig.Quote(rig.Hog())+" 30 60 &); sleep 60").
				Want(t, "oom/limit/certain")
			if v := r.Report.Victims; len(v) == 0 || v[0].Name != "hog" || v[0].Bytes < 20<<20 {
				t.Errorf("the offender is not named\n%s", r)
			}
			if peak := r.Report.PeakBytes; peak == nil || *peak < 48<<20 || r.Report.PeakSource != "sampled" {
				t.Errorf("want a sampled peak above the limit\n%s", r)
			}
			rig.NothingLeft(t)
		})
	}
}

func TestPodOnlyTheLargestProcessDiesAsUser(t *testing.T) {
	const script = `hog 8 60 & small=$!; hog 100 60; echo "large $?"; kill $small; wait $small; echo "small $?"`
	r := rig.Run(t, "--backend", "watch", "-m", "48M", "--on-oom", "process", "-c", script).Want(t, "oom/limit/certain")
	if r.Stdout != "large 137\nsmall 143\n" || len(r.Report.Victims) != 1 {
		t.Errorf("want one victim, and the rest to go on\n%s", r)
	}
}

func TestPodForksShareTheirMemoryAsUser(t *testing.T) {
	rig.Need(t, "python3")
	const program = `import os, time
data = b"x" * (40 << 20)
for _ in range(7):
    if os.fork() == 0:
        time.sleep(0.5)
        os._exit(0)
for _ in range(7):
    os.wait()`
	for _, backend := range []string{"rlimit", "watch"} {
		t.Run(backend, func(t *testing.T) {
			r := rig.Run(t, "--backend", backend, "-m", "96M", "--", "python3", "-c", program).Want(t, "ok")
			if peak := r.Report.PeakBytes; peak == nil || *peak < 40<<20 || *peak > 70<<20 {
				t.Errorf("want a peak of one copy\n%s", r)
			}
		})
	}
}

// Each of these reserves gigabytes and uses a few megabytes.
func TestPodReservationsAreFreeAsUserOnBookworm(t *testing.T) {
	for name, command := range map[string]func(*testing.T) []string{
		"go":   func(*testing.T) []string { return []string{rig.Memcap(), "--version"} },
		"node": func(*testing.T) []string { return []string{"node", "-e", "1"} },
		"wasm": func(*testing.T) []string { return []string{"node", "-e", "new WebAssembly.Memory({initial: 1})"} },
		"java": func(*testing.T) []string { return []string{"java", "-version"} },
		"asan": podSanitized,
	} {
		t.Run(name, func(t *testing.T) {
			argv := command(t)
			rig.Need(t, argv[0])
			for _, backend := range rig.Backends() {
				if backend != "rlimit" {
					rig.Run(t, slices.Concat([]string{"--backend", backend, "-m", "256M", "--"}, argv)...).Want(t, "ok")
				}
			}
		})
	}
}

// podSanitized builds an empty program with AddressSanitizer.
func podSanitized(t *testing.T) []string {
	rig.Need(t, "gcc")
	program := filepath.Join(t.TempDir(), "empty")
	if err := os.WriteFile(program+".c", []byte("int main(void) { return 0; }\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if r := rig.Exec(t, "gcc", "-fsanitize=address", "-o", program, program+".c"); r.Status != 0 {
		t.Skipf("needs AddressSanitizer: %s", strings.TrimSpace(r.Stderr))
	}
	return []string{program}
}
