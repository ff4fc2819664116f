//go:build linux

package integration

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

const verdictNodeHog = "const kept = []; for (let i = 0; i < 256; i++) kept.push(new Array(1 << 17).fill(i))"

// verdictRun runs a command, and holds its report against the schema.
func verdictRun(t *testing.T, backend, limit string, args ...string) *rig.Result {
	t.Helper()
	r := rig.Run(t, append([]string{"--backend", backend, "-m", limit}, args...)...)
	verdictValidate(t, r.JSON)
	return r
}

func verdictHintHas(t *testing.T, r *rig.Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.Report.Hint, part) {
			t.Errorf("the hint lacks %q\n%s", part, r)
		}
	}
}

func verdictWantAddressSpace(t *testing.T, r *rig.Result) {
	t.Helper()
	verdictHintHas(t, r.Want(t, "oom/address_space/likely"), "--fallback watch")
	if strings.Contains(r.Report.Hint, "narrow") {
		t.Errorf("the hint says to narrow the work\n%s", r)
	}
}

func verdictSource(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(rig.Dir(t), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestVerdictOfAPipelineAsUserOnBookworm(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		r := verdictRun(t, backend, "64M", "-c", "head -c 300M /dev/zero | sort | wc -c").Want(t, "oom/limit")
		if r.Status == 0 {
			verdictHintHas(t, r, "may be incomplete")
		}
	})
	r := verdictRun(t, "rlimit", "64M", "-c", "dd if=/dev/zero bs=100M count=1 | wc -c")
	verdictHintHas(t, r.Want(t, "oom/limit/likely").WantStatus(t, 0), "may be incomplete")
}

func TestVerdictOfLookAlikesAsUserOnBookworm(t *testing.T) {
	log := verdictSource(t, "app.log", "2024-03-01 10:05:43 ERROR job 17: out of memory\nMemoryError\n")
	rig.EachBackend(t, func(t *testing.T, backend string) {
		for line, want := range map[string]string{
			`printf 'Last State: Terminated\n  Reason: OOMKilled\n  Exit Code: 137\n'; exit 1`: "failed",
			"echo 'FAIL: test_MemoryError (suite.test_MemoryError)' >&2; exit 1":               "failed",
			"grep -Hn -i memory " + log + " >&2; exit 1":                                       "failed",
			"cat " + log: "ok",
		} {
			verdictRun(t, backend, "64M", "-c", line).Want(t, want)
		}
	})
}

func TestVerdictOfNodeOnBookwormAsUser(t *testing.T) {
	rig.Need(t, "node")
	verdictWantAddressSpace(t, verdictRun(t, "rlimit", "300M", "node", "-e", "1"))
	r := verdictRun(t, "rlimit", "800M", "node", "-e", verdictNodeHog)
	verdictHintHas(t, r.Want(t, "oom/limit/likely"), "narrower", "--fallback watch")
	rig.EachBackend(t, func(t *testing.T, backend string) {
		r := verdictRun(t, backend, "4G", "--output", "agent", "node", "--max-old-space-size=16", "-e", verdictNodeHog)
		verdictHintHas(t, r.Want(t, "oom/runtime/likely"), "--max-old-space-size")
		if strings.Count(r.Stdout, "\n") > 10 {
			t.Errorf("the crash report was not shrunk\n%s", r)
		}
	})
}

func TestVerdictOfJavaOnBookwormAsUser(t *testing.T) {
	rig.Need(t, "java")
	verdictWantAddressSpace(t, verdictRun(t, "rlimit", "800M", "java", "-version"))
	jar := verdictFatJar(t)
	rig.EachBackend(t, func(t *testing.T, backend string) {
		r := verdictRun(t, backend, "16G", "java", "-Xmx16m", "-XX:TieredStopAtLevel=1", "-jar", jar)
		verdictHintHas(t, r.Want(t, "oom/runtime/likely"), "-Xmx")
	})
}

// verdictFatJar returns a jar whose main class is 24 MiB long. The launcher
// reads that into the heap, so the test needs no compiler.
func verdictFatJar(t *testing.T) string {
	t.Helper()
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	for name, content := range map[string][]byte{
		"META-INF/MANIFEST.MF": []byte("Main-Class: Fat\n"),
		"Fat.class":            make([]byte, 24<<20),
	} {
		file, err := archive.Create(name)
		if err == nil {
			_, err = file.Write(content)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return verdictSource(t, "fat.jar", jar.String())
}

func TestVerdictOfACrashOnBookwormAsUser(t *testing.T) {
	rig.Need(t, "gcc")
	source := verdictSource(t, "crash.c", `
		#include <stdlib.h>
		#include <string.h>
		#include <unistd.h>
		int main(int argc, char **argv) {
			if (argv[1][0] == 'n') return *(volatile int *)0;
			if (argv[1][0] == 'o') memset(malloc(128 << 20), 1, 128 << 20);
			for (int i = 0; i < 128; i++) {
				char *p = malloc(1 << 20);
				if (!p) sleep(2); /* long enough to be sampled */
				p[0] = 1;
			}
		}`)
	crash := strings.TrimSuffix(source, ".c")
	rig.Must(t, "gcc", "-o", crash, source)
	for mode, want := range map[string]string{"null": "signaled", "one request": "signaled", "growing": "oom/limit/likely"} {
		r := verdictRun(t, "rlimit", "64M", crash, mode).Want(t, want).WantStatus(t, 139)
		if r.Report.Signal != "SIGSEGV" || !strings.Contains(r.Stderr, "64M") {
			t.Errorf("%s: want SIGSEGV, and the limit named on stderr\n%s", mode, r)
		}
	}
	if r := verdictRun(t, "watch", "64M", crash, "null").Want(t, "signaled"); r.Stderr != "" {
		t.Errorf("a warning with no rlimit in force\n%s", r)
	}
}
