//go:build linux

package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// Each line is typed, then Tab; the second is what the line becomes.
var completions = [][2]string{
	{"memcap cla", "memcap classify"},
	{"memcap run --mem", "memcap run --memory"},
	{"memcap --fall", "memcap --fallback"},
	{"memcap -m 1G --backend wa", "memcap -m 1G --backend watch"},
	{"memcap shell --on-oom=pro", "memcap shell --on-oom=process"},
	{"memcap run -p MemoryMax=1G -p TasksM", "memcap run -p MemoryMax=1G -p TasksMax"},
	{"memcap run --report some-f", "memcap run --report some-file"},
	{"memcap run --cgroup-parent some-", "memcap run --cgroup-parent some-dir"},
	{"memcap run -q -m 1G some-pr", "memcap run -q -m 1G some-program"},
	{"memcap run -- some-pr", "memcap run -- some-program"},
	{"memcap run some-program some-f", "memcap run some-program some-file"},
	{"memcap run some-program --mem", "memcap run some-program --mem"},
	{"memcap classify --output j", "memcap classify --output json"},
	{"memcap pool rem", "memcap pool remove"},
	{"memcap pool list --js", "memcap pool list --json"},
	{"memcap help dele", "memcap help delegate"},
}

func TestCompletionInRealShells(t *testing.T) {
	// Ctrl-T makes each shell print its line between marks, and clear it.
	for _, shell := range []struct {
		args          []string
		script, setup string
	}{
		{[]string{"bash", "--norc"}, bashCompletion(),
			`bind -x '"\C-t": printf "<%s>%s<%s>\n" line "$READLINE_LINE" end; READLINE_LINE='`},
		{[]string{"zsh", "-f"}, "autoload -U compinit; compinit -u -D\n" + zshCompletion(),
			`show() { printf "<%s>%s<%s>\n" line "$BUFFER" end; BUFFER= }; zle -N show; bindkey -e; bindkey '^T' show`},
		{[]string{"fish", "--no-config"}, fishCompletion(),
			`bind \ct 'printf "<%s>%s<%s>\n" line (commandline) end; commandline ""'`},
	} {
		t.Run(shell.args[0], func(t *testing.T) {
			if _, err := exec.LookPath(shell.args[0]); err != nil {
				t.Skip(err)
			}
			dir := t.TempDir()
			for name, text := range map[string]string{"script": shell.script + "\n" + shell.setup + "\n", "some-file": "", "bin/some-program": "", "some-dir/x": ""} {
				path := filepath.Join(dir, name)
				if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			cmd := exec.Command(shell.args[0], shell.args[1:]...)
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TERM=dumb", "PATH=" + dir + "/bin:" + os.Getenv("PATH")}
			terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
			if err != nil {
				t.Fatal(err)
			}
			// Killing the shell also ends a read that would wait for ever.
			deadline := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
			defer func() { deadline.Reset(0); _ = cmd.Wait(); _ = terminal.Close() }()

			exchange(t, terminal, `source ./script; printf '<%s><%s>\n' line end`+"\r")
			for _, tt := range completions {
				if got := exchange(t, terminal, tt[0]+"\t\x14"); strings.TrimRight(got, " =/") != tt[1] {
					t.Errorf("%q completes to %q, want %q", tt[0], got, tt[1])
				}
			}
		})
	}
}

// exchange types keys, and returns what is next printed between the marks.
func exchange(t *testing.T, terminal io.ReadWriter, keys string) string {
	t.Helper()
	if _, err := io.WriteString(terminal, keys); err != nil {
		t.Fatal(err)
	}
	var screen []byte
	for buf := make([]byte, 4096); ; {
		n, err := terminal.Read(buf)
		screen = append(screen, buf[:n]...)
		_, rest, _ := bytes.Cut(screen, []byte("<line>"))
		if line, _, done := bytes.Cut(rest, []byte("<end>")); done {
			return string(line)
		}
		if err != nil {
			t.Fatalf("after %q: %v; the screen has %q", keys, err, screen)
		}
	}
}
