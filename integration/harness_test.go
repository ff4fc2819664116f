//go:build linux && !guest

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// harnessEnv is an environment for commands to start in.
type harnessEnv []string

// harnessRecipe follows the manual's recipe, with a lower ceiling, in a home
// with an awkward name. A hog stands in for the real kubectl.
func harnessRecipe(t *testing.T, heading string) harnessEnv {
	t.Helper()
	rig.Need(t, "/bin/bash")
	doc, err := os.ReadFile("../docs/harnesses.md")
	_, recipe, _ := strings.Cut(string(doc), "## "+heading+"\n\n```sh\n")
	recipe, _, _ = strings.Cut(recipe, "```")
	home, bin := filepath.Join(t.TempDir(), "it's \"a\" $home `x` \\y"), t.TempDir()
	if err != nil || !strings.Contains(recipe, "=800M") || os.Symlink(rig.Hog(), bin+"/kubectl") != nil {
		t.Fatalf("no recipe for %s: %v", heading, err)
	}
	base := append(harnessEnv(os.Environ()), "HOME="+home, "PATH="+bin+":"+os.Getenv("PATH"))
	r := base.run(t, "/bin/sh", "-ec", strings.Replace(recipe, "=800M", "=48M", 1)+"env -0").WantStatus(t, 0)
	if !strings.Contains(r.Stderr, "proved to intercept") {
		t.Fatal(r)
	}
	return strings.Split(strings.TrimSuffix(r.Stdout, "\x00"), "\x00")
}

func (e harnessEnv) with(more ...string) harnessEnv { return append(e[:len(e):len(e)], more...) }

func (e harnessEnv) get(name string) (value string) {
	for _, entry := range e {
		if v, ok := strings.CutPrefix(entry, name+"="); ok {
			value = v
		}
	}
	return value
}

// command leaves the lookup to env, so that it is in e's PATH.
func (e harnessEnv) command(argv ...string) *exec.Cmd {
	cmd := exec.Command("env", argv...)
	cmd.Env = e
	return cmd
}

func (e harnessEnv) run(t *testing.T, argv ...string) *rig.Result {
	t.Helper()
	return rig.Start(t, e.command(argv...)).Wait(t)
}

const harnessOrdinary = `echo "$0"; seq 30000; echo e >&2; no-such-program; printf 'a\0b'; exit 3`

func harnessSame(t *testing.T, got, bare *rig.Result) {
	t.Helper()
	if got.Status != bare.Status || got.Stdout != bare.Stdout || got.Stderr != bare.Stderr {
		t.Errorf("got\n%s\nbut bare\n%s", got, bare)
	}
}

func harnessHint(t *testing.T, text string) {
	t.Helper()
	if strings.Count(text, "[OOM]") != 1 || !strings.Contains(text, "48M") {
		t.Errorf("want one hint that names 48M in %.2000q", text)
	}
}

// holmesCall is HolmesGPT's: its ulimit in front, and both outputs on one pipe.
func holmesCall(e harnessEnv, shell, line string) *exec.Cmd {
	var mib int
	_, _ = fmt.Sscan(e.get("TOOL_MEMORY_LIMIT_MB")+" 800", &mib)
	line = fmt.Sprintf("ulimit -v %d 2>/dev/null || true; %s", mib<<10, line)
	return e.command("/bin/sh", "-c", `exec "$@" 2>&1`, "sh", shell, "-c", line)
}

func TestHarnessHolmes(t *testing.T) {
	e := harnessRecipe(t, "HolmesGPT")
	call := func(e harnessEnv, shell, line string) *rig.Result {
		return rig.Start(t, holmesCall(e, shell, line)).Wait(t)
	}
	onlyItsOwn := e.with("MEMCAP_MEMORY=", "TOOL_MEMORY_LIMIT_MB=48")
	for _, r := range []*rig.Result{
		call(e, "/bin/bash", "seq 50000; kubectl 200 20"),
		call(onlyItsOwn, "/bin/bash", "seq 50; kubectl 200 20"),
		call(e, "/bin/sh", "kubectl 200 20"),
	} {
		// Of this, the model sees the first ten lines.
		first, _, _ := strings.Cut(r.WantStatus(t, 137).Stdout, "\n")
		harnessHint(t, first)
	}
	harnessHint(t, call(e, "/bin/sh", "kubectl 200 20 | wc -l").Stdout)
	call(e, "/bin/sh", "kubectl 1").WantStatus(t, 0)
	call(onlyItsOwn, "/bin/bash", "memcap version").WantStatus(t, 0) // a Go program starts
	for _, line := range []string{
		harnessOrdinary, "echo slow; sleep 0.3; echo end", "(sleep 0.3; echo late) & echo early", "head -c 20000000 /dev/zero; echo end",
	} {
		harnessSame(t, call(e, "/bin/bash", line), call(os.Environ(), "/bin/bash", line))
	}

	// On a timeout HolmesGPT kills the process, and shows what it had printed.
	done := filepath.Join(t.TempDir(), "done")
	p := rig.Start(t, holmesCall(e, "/bin/bash", "seq 200000; touch "+rig.Quote(done)+"; sleep 300"))
	rig.Eventually(t, "the output", func() bool { _, err := os.Stat(done); return err == nil })
	_ = p.Cmd.Process.Kill()
	if r := p.Wait(t); !strings.HasPrefix(r.Stdout, "1\n2\n") {
		t.Error(r)
	}
}

func TestHarnessGptme(t *testing.T) {
	e := harnessRecipe(t, "gptme")
	knob := e.with("MEMCAP_MEMORY=", "GPTME_SHELL_MEMORY_LIMIT=48M")
	const ulimit = "ulimit -H -v 49152 2>/dev/null; ulimit -v 49152"
	limited := func(e harnessEnv, line string) *exec.Cmd {
		return e.command("-u", "BASH_ENV", "bash", "-c", ulimit+line)
	}

	harnessSame(t, e.run(t, "bash", "-c", harnessOrdinary), rig.Exec(t, "bash", "-c", harnessOrdinary))
	harnessHint(t, e.run(t, "bash", "-c", "hog 200 20").Stderr)
	rig.Start(t, limited(knob, "")).Wait(t).WantStatus(t, 0)
	harnessHint(t, rig.Start(t, limited(knob, " && { hog 200 20\n}")).Wait(t).Stderr)

	const persistent = " && BASH_ENV='' exec bash"
	for _, cmd := range []*exec.Cmd{e.command("bash"), limited(knob, persistent), limited(knob.with("MEMCAP_BACKEND=rlimit"), persistent)} {
		stdin, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		p := rig.Start(t, cmd)
		for i, line := range []string{"kept=yes", "hog 200 20", `echo "$0 $kept"`} {
			_, _ = fmt.Fprintf(stdin, "%s\necho ReturnCode:$? END_OF_COMMAND_OUTPUT\n", line)
			rig.Eventually(t, "the end of "+line, func() bool {
				return strings.Count(p.Stdout(), "END_OF") > i && (i != 1 || strings.Contains(p.Stderr(), "[OOM]"))
			})
		}
		_ = stdin.Close()
		r := p.Wait(t).WantStatus(t, 0)
		if harnessHint(t, r.Stderr); !strings.Contains(r.Stdout, "\nbash yes\n") {
			t.Error(r)
		}
	}
}

func TestHarnessClaudeCode(t *testing.T) {
	e := harnessRecipe(t, "Claude Code")
	prefix, cwd := e.get("CLAUDE_CODE_SHELL_PREFIX"), filepath.Join(t.TempDir(), "cwd")
	line := func(command string) string {
		return "eval " + rig.Quote(command) + " </dev/null && pwd -P >| " + rig.Quote(cwd)
	}
	call := func(command string) *rig.Result { return e.run(t, "/bin/bash", "-c", rig.Quote(prefix, line(command))) }
	harnessHint(t, call("hog 200 20").WantStatus(t, 137).Stderr)
	harnessSame(t, call(harnessOrdinary), rig.Exec(t, "bash", "-c", line(harnessOrdinary)))
	call("cd /").WantStatus(t, 0)
	if got, _ := os.ReadFile(cwd); string(got) != "/\n" {
		t.Errorf("the directory was saved as %q", got)
	}

	// A stdio MCP server answers while it lives, whatever the output setting.
	cmd := e.with("MEMCAP_OUTPUT=agent").command(prefix, "cat")
	stdin, _ := cmd.StdinPipe()
	p := rig.Start(t, cmd)
	_, _ = fmt.Fprintln(stdin, "{}")
	rig.Eventually(t, "the answer", func() bool { return p.Stdout() == "{}\n" })
	_ = stdin.Close()
	p.Wait(t).WantStatus(t, 0)
}
