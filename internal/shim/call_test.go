package shim

import (
	"os"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/config"
)

func TestInspectReadsBashOptions(t *testing.T) {
	for line, want := range map[string]string{
		"": "session", "-i": "session", "--norc --rcfile x -i": "session", "-s a b": "session", "-o pipefail": "session", "-in": "session",
		"-c x": "run", "-lc x": "run", "-c x -n": "run", "-eo pipefail -c x": "run", "script -n": "run", "-- -n": "run", "-n +n -c x": "run",
		"-n": "exempt", "-n script": "exempt", "-nc x": "exempt", "--version": "exempt", "--norc --help": "exempt",
	} {
		c, got := Inspect("/bin/bash", strings.Fields("bash "+line)), "run"
		if c.Exempt {
			got = "exempt"
		} else if c.Session {
			got = "session"
		}
		if got != want {
			t.Errorf("bash %s: got %s, want %s", line, got, want)
		}
	}
	if c := Inspect("/bin/jq", []string{"jq", "-n"}); c.Exempt || c.Session {
		t.Errorf("jq's options were read as bash's: %+v", c)
	}
}

func TestAHarnessLimitIsNeverLoosened(t *testing.T) {
	const line = "ulimit -v 65536 || true; x"
	for _, c := range []struct{ memory, backend, want string }{
		{"64M", "watch", "x"}, {"32M", "rlimit", "x"}, {"65M", "watch", line}, {"off", "watch", line}, {"64M", "none", line},
	} {
		values, err := config.Load([]config.Setting{{Name: "config", Value: os.DevNull}, {Name: "memory", Value: c.memory}, {Name: "backend", Value: c.backend}})
		got := Inspect("/bin/bash", []string{"bash", "-c", line}).Under(values)
		if err != nil || strings.TrimSpace(got[2]) != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
