package classify

import (
	"strings"
	"testing"
)

func TestTextThatIsOnlyPassedOn(t *testing.T) {
	const python, goCrash = "MemoryError\n", "fatal error: out of memory\n"
	for _, c := range []struct {
		line, stream, text string
		exit               int
		oom                bool
	}{
		{"kubectl logs web | tail -n 50", "merged", python, 0, false},
		{"ulimit -v 819200 || true; cat crash.log", "merged", "sort: memory exhausted\n", 0, false},
		{`echo "== a; b"; LC_ALL=C grep -E 'Memory|python3' a.log b.log`, "merged", python, 2, false},
		{`for f in *.log; do grep Memory "$f" >&2; done`, "stderr", python, 0, false},
		{"kubectl logs web | grep Memory; kubectl get pod other", "merged", python, 1, false},
		{"tail a.log b.log 2>&1", "stdout", python, 1, false},
		{"git log --format=%B && git describe", "stdout", goCrash, 1, false},
		{"kubectl exec web -- python3 load.py", "stdout", python, 1, false},

		{"cat big | grep x | head", "merged", "grep: memory exhausted\n", 0, true},
		{"/usr/bin/sort big >&2", "stderr", "/usr/bin/sort: memory exhausted\n", 2, true},
		{"x=$(cat big); grep a b", "merged", "bash: xrealloc: cannot allocate 1048576 bytes\n", 2, true},
		{"cat big | python3 load.py | head", "merged", python, 0, true},
		{"python3 load.py logs | head", "merged", python, 0, true},
		{`grep "$(python3 load.py)" a`, "merged", python, 1, true},
		{"grep x <(python3 load.py)", "merged", python, 1, true},
		{"sleep 1 & python3 load.py | grep x", "merged", python, 1, true},
		{"kubectl get pods -A | grep web", "merged", goCrash, 0, true},
		{"kubectl logs web", "merged", goCrash, 2, true},
		{"kubectl logs web | tail", "stderr", goCrash, 0, true},
		{"kubectl get pods 2>&1", "stdout", goCrash, 2, true},
		{"git commit -m x", "merged", python, 1, true},
		{"kubectl get pods", "merged", python, 1, true}, // its credential plugin's
		{"./server", "merged", "2024/03/01 10:00:00 mmap: cannot allocate memory\n", 1, true},
		{"git bisect run ./check", "stdout", python, 1, true},
		{"cat errors >&2; exit 1", "stderr", python, 1, true},
	} {
		f := Facts{Command: []string{"/bin/bash", "-lc", c.line}, ExitCode: c.exit, Backend: "rlimit", Limit: 800 * mib,
			Stdout: scan(c.text), Stderr: scan("")}
		switch c.stream {
		case "merged":
			f.Stderr = f.Stdout
		case "stderr":
			f.Stdout, f.Stderr = f.Stderr, f.Stdout
		}
		if got := Judge(f).Verdict; (got == OOM) != c.oom {
			t.Errorf("%s, on %s: %s", c.line, c.stream, got)
		}
	}
}

func FuzzCommand(f *testing.F) {
	f.Add(`if grep -E "a|b\"" 'c' >&2; then kubectl get x -o name | jq; fi`)
	f.Fuzz(func(t *testing.T, line string) {
		s := scan("bash: fork: Cannot allocate memory\n")
		got := Judge(Facts{Command: []string{"sh", "-c", line}, ExitCode: 1, Stdout: s, Stderr: s})
		if !strings.HasPrefix(got.Hint, "[OOM] ") || len(got.Hint) > maxHint {
			t.Fatalf("%+v", got)
		}
	})
}
