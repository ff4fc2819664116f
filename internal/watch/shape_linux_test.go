package watch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const patience = 30 * time.Second

var buildDir string

func TestMain(m *testing.M) {
	code := m.Run()
	_ = os.RemoveAll(buildDir)
	os.Exit(code)
}

var buildShape = sync.OnceValues(func() (path string, err error) {
	if buildDir, err = os.MkdirTemp("", "shape"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "shape")
	if out, err := exec.Command("cc", "-O1", "-pthread", "-o", path, "testdata/shape.c").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// shape is a running testdata/shape.c with a watch on it.
type shape struct {
	*Watch
	t       testing.TB
	in, out *os.File
}

func start(t testing.TB, cfg Config, steps string) *shape {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("needs a C compiler")
	}
	path, err := buildShape()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(path, strings.Fields(steps)...)
	cmd.Stderr = os.Stderr
	stdin, in, _ := os.Pipe()
	out, stdout, _ := os.Pipe()
	cmd.Stdin, cmd.Stdout = stdin, stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = stdin.Close(), stdout.Close()
	cfg.Root = cmd.Process.Pid
	s := &shape{New(cfg), t, in, out}
	t.Cleanup(func() {
		_, _ = in.Close(), out.Close()
		_ = cmd.Wait()
		s.Close()
	})
	return s
}

// ready waits for n processes to take the step "ready".
func (s *shape) ready(n int) *shape {
	s.t.Helper()
	_ = s.out.SetReadDeadline(time.Now().Add(patience))
	if _, err := io.ReadFull(s.out, make([]byte, n)); err != nil {
		s.t.Fatalf("waiting for %d processes: %v", n, err)
	}
	return s
}

// resume lets n processes past the step "pause".
func (s *shape) resume(n int) *shape {
	s.t.Helper()
	if _, err := s.in.Write(make([]byte, n)); err != nil {
		s.t.Fatal(err)
	}
	return s
}

// until samples at the watch's own pace until a reading passes.
func (s *shape) until(what string, passes func(Reading) bool) Reading {
	s.t.Helper()
	deadline := time.Now().Add(patience)
	for {
		r := s.Sample()
		if passes(r) {
			return r
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("never saw %s; the last reading is %+v", what, r)
		}
		time.Sleep(r.Next)
	}
}

func breached(r Reading) bool { return r.Breach == Limit }

// near allows for stacks, page tables and the C library's own data.
func near(bytes, mibs int64) bool { return (mibs-2)*mib <= bytes && bytes <= (mibs+6)*mib }
