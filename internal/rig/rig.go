//go:build linux

// Package rig is what the black-box tests share: the built programs, a way to
// run memcap and read its report, and systemd units to run it in. The same
// tests run on the host, where they keep to the backends that touch neither
// cgroups nor systemd, and in a guest, where they get all four.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	module      = "github.com/memcap/memcap"
	programFlag = "-rig.program="

	envBin   = "RIG_BIN"   // the directory that holds memcap and hog
	envGuest = "RIG_GUEST" // the guest's name; unset on the host
	envMark  = "RIG_MARK"  // inherited by all that the tests start
)

// Patience bounds every wait. It is long because emulated guests are slow.
const Patience = 90 * time.Second

var programs = map[string]func(args []string) int{}

// Program makes main a program that the test binary can act as, and returns
// the command that runs it. Call it to set a package-level variable.
func Program(name string, main func(args []string) int) []string {
	programs[name] = main
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return []string{self, programFlag + name}
}

// Main is the body of TestMain. It puts memcap and hog first on PATH, and keeps
// the developer's own settings and state away from the tests.
func Main(m *testing.M) int {
	if len(os.Args) > 1 {
		if name, ok := strings.CutPrefix(os.Args[1], programFlag); ok {
			return programs[name](os.Args[2:])
		}
	}
	dir, err := os.MkdirTemp("", "rig")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		err = prepare(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		return 1
	}
	return m.Run()
}

func prepare(dir string) error {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "MEMCAP_") || strings.Contains(name, "_MEMORY_LIMIT") || name == "BASH_ENV" {
			_ = os.Unsetenv(name)
		}
	}
	env := map[string]string{envMark: dir}
	if !InGuest() {
		bin := filepath.Join(dir, "bin")
		if err := Build(bin); err != nil {
			return err
		}
		env[envBin] = bin
		env["PATH"] = bin + ":" + os.Getenv("PATH")
		// A test that forgets to force a backend must not reach the host's cgroups.
		env["MEMCAP_BACKEND"] = "watch"
		for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
			env[name] = filepath.Join(dir, name)
			if err := os.Mkdir(env[name], 0o700); err != nil {
				return err
			}
		}
	}
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// Build writes memcap and hog to dir, with env added to the go command's.
func Build(dir string, env ...string) error {
	for _, args := range [][]string{
		{module + "/cmd/memcap"},
		{"-ldflags=-E=main.start", module + "/internal/rig/testdata/hog"},
	} {
		build := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", dir + "/"}, args...)...)
		build.Env = append(append(os.Environ(), "CGO_ENABLED=0"), env...)
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", build, err, out)
		}
	}
	return nil
}

// Memcap is the path of the binary under test.
func Memcap() string { return filepath.Join(os.Getenv(envBin), "memcap") }

// Hog is the path of "hog MIB [SECONDS]", which touches that much memory and
// then sleeps. It starts under any limit.
func Hog() string { return filepath.Join(os.Getenv(envBin), "hog") }

// Guest is "bullseye", "bookworm" or "trixie", or empty on the host.
func Guest() string { return os.Getenv(envGuest) }

// InGuest reports whether the machine is ours to change.
func InGuest() bool { return Guest() != "" }

// Backends lists the enforcing backends that tests may force here.
func Backends() []string {
	if InGuest() {
		return []string{"cgroup", "systemd", "rlimit", "watch"}
	}
	return []string{"rlimit", "watch"}
}

// EachBackend runs test as a subtest for each of [Backends].
func EachBackend(t *testing.T, test func(t *testing.T, backend string)) {
	t.Helper()
	for _, backend := range Backends() {
		t.Run(backend, func(t *testing.T) { test(t, backend) })
	}
}

// FreshBackends is [Backends], but in a guest only those that a host can't test.
func FreshBackends() []string { return Backends()[:2] }

// EachFreshBackend is [EachBackend] for those, since a guest's time is dear.
func EachFreshBackend(t *testing.T, test func(t *testing.T, backend string)) {
	t.Helper()
	for _, backend := range FreshBackends() {
		t.Run(backend, func(t *testing.T) { test(t, backend) })
	}
}

// Need skips the test if a program is missing, which in a guest fails the run.
func Need(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			t.Skipf("needs %s", name)
		}
	}
}

// Dir is t.TempDir, but in a guest every user may write to it.
func Dir(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if InGuest() {
		for _, d := range []string{filepath.Dir(dir), dir} {
			if err := os.Chmod(d, 0o777); err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}

// Eventually waits for done to report true, or ends the test.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !within(Patience, done) {
		t.Fatalf("waited %s for %s", Patience, what)
	}
}

func within(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// Quote returns a shell line that stands for exactly these words.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
