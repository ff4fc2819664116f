//go:build linux

package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// readmeCommands returns the lines of the README's sh blocks that run memcap.
func readmeCommands(t *testing.T) []string {
	text, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	inBlock := false
	for line := range strings.SplitSeq(strings.ReplaceAll(string(text), "\\\n", ""), "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			inBlock = line == "```sh"
		case strings.HasPrefix(line, "memcap doctor"), strings.HasPrefix(line, "memcap delegate"):
			// These use the host's cgroups whatever the backend, so guests test them.
		case inBlock && (strings.HasPrefix(line, "go run ") || strings.HasPrefix(line, "memcap ")):
			lines = append(lines, line)
		}
	}
	return lines
}

func TestREADME(t *testing.T) {
	for _, program := range []string{"go", "bash", "python3"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	work := t.TempDir()
	shell := func(line string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "bash", "-c", line)
		if strings.HasPrefix(line, "go run ") {
			cmd.Dir, cmd.Env = "../..", append(os.Environ(), "CGO_ENABLED=0")
		} else { // with none of the developer's credentials
			cmd.Dir, cmd.Env = work, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + work}
		}
		cmd.Env = append(cmd.Env, isolated(work)...)
		return cmd
	}

	lines := readmeCommands(t)
	if len(lines) == 0 || !strings.HasPrefix(lines[0], "go run ") {
		t.Fatalf("the README must begin with a go run command; it has %q", lines)
	}
	t.Run("in a pipe", func(t *testing.T) {
		if out, err := shell(lines[0]).Output(); !strings.HasPrefix(string(out), "[OOM]") {
			t.Errorf("%s: %v; stdout has no hint: %s", lines[0], err, out)
		}
	})
	t.Run("in a terminal", func(t *testing.T) {
		cmd := shell(lines[0])
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = terminal.Close() }()
		out, _ := io.ReadAll(terminal) // ends in EIO
		if err := cmd.Wait(); !strings.Contains(string(out), "[OOM]") {
			t.Errorf("%s: %v; the terminal has no hint: %s", lines[0], err, out)
		}
	})
	for _, line := range lines[1:] {
		// Each either succeeds or shows an OOM.
		if out, err := shell(line).CombinedOutput(); err != nil && !strings.Contains(string(out), "[OOM]") {
			t.Errorf("%s: %v\n%s", line, err, out)
		}
	}
}
