//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"memcap": main})
}

// isolated keeps a test off the host's cgroups, systemd, settings and state.
func isolated(work string) []string {
	return []string{"MEMCAP_BACKEND=rlimit", "MEMCAP_CONFIG=/dev/null", "MEMCAP_STATE_DIR=" + work + "/.state", "LC_ALL=C"}
}

func TestScript(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, isolated(env.WorkDir)...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus, "json": wantJSON},
	})
}

// wantStatus is "status N PROGRAM ARG...": exec, with an exact exit status.
func wantStatus(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: status N PROGRAM ARG...")
	}
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// wantJSON is "json FILE FIELD=VALUE...". A string may go without its quotes.
func wantJSON(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: json FILE FIELD=VALUE...")
	}
	text := ts.ReadFile(args[0])
	var fields map[string]json.RawMessage
	ts.Check(json.Unmarshal([]byte(text), &fields))
	for _, arg := range args[1:] {
		name, want, _ := strings.Cut(arg, "=")
		if got := string(fields[name]); got != want && got != `"`+want+`"` {
			ts.Fatalf("%s is %s, want %s, in %s", name, got, want, text)
		}
	}
}
