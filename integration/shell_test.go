//go:build linux

package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/memcap/memcap/internal/rig"
)

// heldShell is a `memcap shell` on pipes, held as gptme holds its bash: each
// command is followed by an end marker on both outputs.
type heldShell struct {
	t       testing.TB
	process *rig.Process
	stdin   io.WriteCloser
	outputs [2]*bufio.Reader
}

func holdShell(t testing.TB, flags ...string) *heldShell {
	s, cmd := &heldShell{t: t}, exec.Command("memcap", append([]string{"shell"}, flags...)...)
	var err error
	if s.stdin, err = cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	for i, output := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = w.Close() }()
		t.Cleanup(func() { _ = r.Close() })
		_ = r.SetDeadline(time.Now().Add(3 * rig.Patience))
		*output, s.outputs[i] = w, bufio.NewReader(r)
	}
	s.process = rig.Start(t, cmd)
	return s
}

func (s *heldShell) run(line string) (stdout, stderr string) {
	s.t.Helper()
	// The second marker is asked for only after the first, as the next command is.
	texts := [2]string{}
	for i, next := range []string{line + "\necho END\n", "echo END >&2\n"} {
		if _, err := io.WriteString(s.stdin, next); err != nil {
			s.t.Fatal(err)
		}
		for !strings.HasSuffix(texts[i], "END\n") {
			text, err := s.outputs[i].ReadString('\n')
			if texts[i] += text; err != nil {
				s.t.Fatalf("%s: %v after %q", line, err, texts)
			}
		}
	}
	return strings.TrimSuffix(texts[0], "END\n"), strings.TrimSuffix(texts[1], "END\n")
}

func eventKinds(t *testing.T, file string) map[string]int {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[string]int{}
	for line := range strings.Lines(string(text)) {
		var e struct{ Event string }
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		kinds[e.Event]++
	}
	return kinds
}

func TestShellOutlivesTwentyHogsAsUser(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		dir := rig.Dir(t)
		s := holdShell(t, "--backend", backend, "-m", "32M", "--events", dir+"/events")
		s.run("cd " + rig.Quote(dir) + "; n=0; sleep 600 &")
		for i := range 200 {
			line, hints := "n=$((n+1))", 0
			switch i % 10 {
			case 3:
				line, hints = line+"; hog 200 60", 1
			case 4:
				line += "; false"
			case 5:
				line += "; echo 'hog: mmap: Cannot allocate memory'; hog 8"
			}
			if stdout, stderr := s.run(line); strings.Count(stderr, "[OOM]") != hints || strings.Contains(stdout, "[OOM]") {
				t.Fatalf("command %d, %s: want %d hints\nstdout: %s\nstderr: %s", i, line, hints, stdout, stderr)
			}
		}
		if got, _ := s.run(`echo $n $PWD $(jobs -r | wc -l); kill %1`); got != fmt.Sprintf("200 %s 1\n", dir) {
			t.Fatalf("the shell's state is %q", got)
		}
		_ = s.stdin.Close()
		s.process.Wait(t).WantStatus(t, 0)
		if rest, _ := io.ReadAll(s.outputs[1]); strings.Contains(string(rest), "[OOM]") {
			t.Errorf("a hint at the end: %s", rest)
		}
		if kinds := eventKinds(t, dir+"/events"); kinds["started"] != 1 || kinds["oom"] != 20 || kinds["finished"] != 1 {
			t.Errorf("events: %v", kinds)
		}
		rig.NothingLeft(t)
	})
}

func TestShellPassesACrashDumpUnchangedOnHost(t *testing.T) {
	dump := "fatal error: runtime: out of memory\n\n" + strings.Repeat("goroutine 7 [select]:\nmain.f()\n\t/src/f.go:1 +0x1\n\n", 300)
	file := rig.Dir(t) + "/dump"
	if err := os.WriteFile(file, []byte(dump), 0o644); err != nil {
		t.Fatal(err)
	}
	s := holdShell(t, "--backend", "rlimit", "-m", "64M")
	_, stderr := s.run("cat " + rig.Quote(file) + " >&2")
	rig.Eventually(t, "the hint", func() bool {
		_, more := s.run(":")
		stderr += more
		return strings.Contains(stderr, "[OOM]")
	})
	if !strings.Contains(stderr, dump) || strings.Count(stderr, "[OOM]") != 1 {
		t.Fatalf("got %q", stderr)
	}
}

func TestHintPrecedesTheMarkerOnOnePipeAsUserOnBookworm(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		cmd := exec.Command("sh", "-c", "memcap shell --backend $0 -m 32M 2>&1", backend)
		cmd.Stdin = strings.NewReader(strings.Repeat("hog 200 60\necho END\n", 10))
		r := rig.Start(t, cmd).Wait(t)
		for _, part := range strings.Split(strings.TrimSuffix(r.Stdout, "END\n"), "END\n") {
			if strings.Count(part, "[OOM]") != 1 {
				t.Fatal(r)
			}
		}
	})
}

func TestShellThatIsItselfTheHogAsUserOnBookworm(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		report := rig.Dir(t) + "/report"
		r := rig.Exec(t, "memcap", "shell", "--backend", backend, "-m", "32M", "--report", report, "--", "-c", "exec hog 200 60")
		text, _ := os.ReadFile(report)
		if r.Status == 0 || strings.Count(r.Stderr, "[OOM]") != 1 || backend != "rlimit" && !strings.Contains(string(text), `"verdict":"oom"`) {
			t.Fatalf("%s\n%s", r, text)
		}
	})
}
