//go:build linux && !guest

package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/memcap/memcap/internal/rig"
)

func shimWrite(t *testing.T, path, text string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestShimDecisions(t *testing.T) {
	rig.Need(t, "/bin/bash")
	root := t.TempDir()
	for _, name := range []string{"/first", "/other"} {
		rig.Must(t, "memcap", "shim", "install", "--dir", root+name, "env", "no-such")
	}
	dir := root + "/moved"
	if err := os.Rename(root+"/first", dir); err != nil {
		t.Fatal(err)
	}
	shimWrite(t, root+"/idle.toml", "stats = false\n")
	shimWrite(t, root+"/limit.toml", "memory = '64M'\n")
	shimWrite(t, root+"/earlier", "echo earlier\n")
	const probe = `echo "run=${MEMCAP_RUN//[^:]}${MEMCAP_RUN:+yes}${MEMCAP_SHIM_PID-}"`
	shimWrite(t, root+"/launcher", "#!/usr/bin/env bash\n"+probe)
	e := append(harnessEnv(os.Environ()), "HOME="+root, "PATH="+dir+":"+root+"/other:"+os.Getenv("PATH"))
	const limit = "MEMCAP_MEMORY=64M"
	capped, viaEnv := e.with(limit), "BASH_ENV="+dir+"/bash-env"

	for setting, want := range map[string]string{
		"A=b": "run=\n", "MEMCAP_CONFIG=" + root + "/idle.toml": "run=\n", "CLAUDE_CODE_TOOL_MEMORY_LIMIT=off": "run=\n",
		limit: "run=yes\n", "MEMCAP_CONFIG=" + root + "/limit.toml": "run=yes\n", "SHELL_MEMORY_LIMIT=64M": "run=yes\n",
		"MEMCAP_MEMORY=lots": "",
	} {
		for _, argv := range [][]string{
			{"bash", "-ec", probe}, {"bash", "-c", "bash -c " + rig.Quote(probe)}, {dir + "/shell-prefix", probe},
			{viaEnv, "/bin/bash", "--norc", "-ec", probe}, {"env", "/bin/bash", "-c", probe},
		} {
			if r := e.with(setting).run(t, argv...); r.Stdout != want || (want == "") != (r.Status == 125) {
				t.Errorf("with %s, want %q\n%s", setting, want, r)
			}
		}
	}
	for want, argv := range map[string][]string{
		"run=\n":           {root + "/launcher"},
		"earlier\nx y\n":   {viaEnv, "MEMCAP_BASH_ENV=$HOME/earlier", "/bin/bash", "-uc", `echo $0 $1`, "x", "y"},
		"exported\n":       {"bash", "-c", "f() { echo exported; }; export -f f; bash -c f"},
		"under rlimit\n":   {"MEMCAP_BACKEND=rlimit", "bash", "-c", "env bash -c 'echo under rlimit'"},
		"run=yes\nagent\n": {"memcap", "run", "-m", "1G", "/usr/bin/env", "-u", "MEMCAP_RUN", "bash", "-c", probe + "; echo agent"},
		"":                 {"MEMCAP_MEMORY=lots", "bash", "-n", "-c", "echo no"},
	} {
		if r := capped.run(t, argv...); r.Stdout != want || r.Status != 0 || r.Stderr != "" {
			t.Errorf("want %q\n%s", want, r)
		}
	}
	// BASH_ENV has to read its arguments back from /proc.
	odd := []string{"", " a\n", "\\", "\x01\x7f", "\xe2", "é", ""}
	if r := capped.with(viaEnv, "LC_ALL=C.UTF-8").run(t, append([]string{"/bin/bash", "--norc", "-c", `printf %s, "$LC_ALL" "$@"`, "bash"}, odd...)...); r.Stdout != "C.UTF-8,"+strings.Join(odd, ",")+"," {
		t.Error(r)
	}
	capped.run(t, "no-such").WantStatus(t, 127)
	if r := capped.run(t, "/bin/sh", "-c", "ulimit -v 300000; bash -c true"); r.Status != 0 || !strings.Contains(r.Stderr, "not enforced") {
		t.Error(r)
	}
	for _, odd := range []string{"PS1=$ ", "a.b=c", "SHELLOPTS=errexit", "OLDPWD=/gone"} {
		if r := capped.with(odd).run(t, "env"); !strings.Contains("\n"+r.Stdout, "\n"+odd+"\n") {
			t.Errorf("%s was lost", odd)
		}
	}
}

func TestShimLeavesOthersFiles(t *testing.T) {
	rig.Need(t, "/bin/bash")
	for _, name := range []string{"memcap", "bash", "jq", ".memcap-shim"} {
		dir := t.TempDir()
		shimWrite(t, dir+"/"+name, "mine")
		rig.Exec(t, "memcap", "shim", "install", "--dir", dir, "jq").WantStatus(t, 125)
		rig.Exec(t, "memcap", "shim", "remove", "--dir", dir)
		if got := rig.Must(t, "ls", "-A", dir) + rig.Must(t, "cat", dir+"/"+name); got != name+"\nmine" {
			t.Errorf("left %q", got)
		}
	}
	dir := t.TempDir() + "/new"
	for _, bad := range []string{"../x", "memcap", "", "--for=nobody", "--dir=" + dir + "/a:b"} {
		rig.Exec(t, "memcap", "shim", "install", "--dir", dir, bad).WantStatus(t, 125)
	}
	rig.Must(t, "memcap", "shim", "install", "--dir", dir, "it's")
	rig.Must(t, dir+"/memcap", "shim", "install", "--dir", dir, "jq")
	rig.Must(t, "memcap", "shim", "remove", "--dir", dir, "jq", "bash")
	if got := rig.Must(t, "ls", dir); got != "bash-env\nit's\nmemcap\nshell-prefix\n" {
		t.Errorf("left %q", got)
	}
	rig.Must(t, "memcap", "shim", "remove", "--dir", dir)
	if _, err := os.Stat(dir); err == nil {
		t.Error("the directory is still there")
	}
}

func TestShimBashOnATerminal(t *testing.T) {
	e := harnessRecipe(t, "gptme")
	terminal, inner, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = terminal.Close() }()
	cmd := e.command("bash", "--norc", "-i")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inner, inner, inner
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p := rig.Start(t, cmd)
	_ = inner.Close()
	shown := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(terminal) // ends with EIO
		shown <- text
	}()
	// The status shows that the shell outlived the hog, with job control on.
	_, _ = fmt.Fprintln(terminal, "hog 200 20\n[[ $? = 137 && $- = *m* ]] && exit 7; exit 1")
	p.Wait(t).WantStatus(t, 7)
	harnessHint(t, string(<-shown))
}
