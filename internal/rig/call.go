//go:build linux

package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Call is one "memcap run --report FILE ARGS...".
type Call struct {
	Args  []string
	Env   []string // added to the test's environment
	Stdin io.Reader
	// Via is a command that is given memcap's own as further arguments, such
	// as {"env", "-u", "HOME"}.
	Via []string
	// In is the unit to run all that in; nil means as the test's own child.
	In *Unit
}

// Run is the [Call] with these arguments and nothing else.
func Run(t testing.TB, args ...string) *Result {
	t.Helper()
	return Call{Args: args}.Run(t)
}

// Run is Start and then Wait.
func (c Call) Run(t testing.TB) *Result {
	t.Helper()
	return c.Start(t).Wait(t)
}

// Start starts the call. Its Wait fails the test unless there is a report.
func (c Call) Start(t testing.TB) *Process {
	t.Helper()
	report := filepath.Join(Dir(t), "report.json")
	argv := slices.Concat(c.Via, []string{Memcap(), "run", "--report", report}, c.Args)
	var cmd *exec.Cmd
	if c.In != nil {
		cmd = c.In.Command(t, slices.Concat([]string{"env"}, c.Env, argv)...)
	} else {
		cmd = exec.Command(argv[0], argv[1:]...)
		cmd.Env = append(os.Environ(), c.Env...)
	}
	cmd.Stdin = c.Stdin
	p := Start(t, cmd)
	p.reportFile = report
	return p
}

// A Result is how a process ended. Only a [Call]'s has a report.
type Result struct {
	Status         int // 128+N for signal N
	Stdout, Stderr string
	Report         Report
	JSON           []byte // the report as it was written

	command string
}

// Report is the documented report, declared apart from the product's own type
// so that a renamed field fails the tests. A null string reads as empty.
type Report struct {
	Schema      int    `json:"schema"`
	ID          string `json:"id"`
	Verdict     string `json:"verdict"`
	Cause       string `json:"cause"`
	Confidence  string `json:"confidence"`
	ExitCode    int    `json:"exit_code"`
	Signal      string `json:"signal"`
	Backend     string `json:"backend"`
	Enforced    bool   `json:"enforced"`
	LimitBytes  *int64 `json:"limit_bytes"`
	LimitSource string `json:"limit_source"`
	PeakBytes   *int64 `json:"peak_bytes"`
	PeakSource  string `json:"peak_source"`
	WallMS      *int64 `json:"wall_ms"`
	CPUMS       *int64 `json:"cpu_ms"`
	Scanned     bool   `json:"scanned"`
	Victims     []struct {
		PID   int    `json:"pid"`
		Name  string `json:"name"`
		Bytes int64  `json:"bytes"`
	} `json:"victims"`
	Evidence []struct {
		Source string `json:"source"`
		Detail string `json:"detail"`
	} `json:"evidence"`
	Skipped  []Skipped `json:"skipped"`
	Warnings []string  `json:"warnings"`
	Hint     string    `json:"hint"`
}

// Skipped is a backend that was passed over.
type Skipped struct {
	Backend string `json:"backend"`
	Reason  string `json:"reason"`
	Remedy  string `json:"remedy"`
}

// Outcome is the verdict, cause and confidence as in "oom/limit/certain", or
// the verdict alone where it has neither.
func (r Report) Outcome() string {
	return strings.TrimRight(r.Verdict+"/"+r.Cause+"/"+r.Confidence, "/")
}

func (r *Result) readReport(t testing.TB, file string) {
	t.Helper()
	var err error
	if r.JSON, err = os.ReadFile(file); err == nil {
		err = json.Unmarshal(r.JSON, &r.Report)
	}
	if err != nil {
		t.Fatalf("no report: %v\n%s", err, r)
	}
}

// Want ends the test unless the report's [Report.Outcome] is outcome or starts
// with it: "oom", "oom/limit" and "oom/limit/certain" ask for more and more.
func (r *Result) Want(t testing.TB, outcome string) *Result {
	t.Helper()
	if !strings.HasPrefix(r.Report.Outcome()+"/", outcome+"/") {
		t.Fatalf("got %s, want %s\n%s", r.Report.Outcome(), outcome, r)
	}
	return r
}

// WantStatus ends the test unless the process had this exit status.
func (r *Result) WantStatus(t testing.TB, status int) *Result {
	t.Helper()
	if r.Status != status {
		t.Fatalf("got status %d, want %d\n%s", r.Status, status, r)
	}
	return r
}

// WantBackend ends the test unless the report names this backend.
func (r *Result) WantBackend(t testing.TB, backend string) *Result {
	t.Helper()
	if r.Report.Backend != backend {
		t.Fatalf("got backend %q, want %q\n%s", r.Report.Backend, backend, r)
	}
	return r
}

// String shows all that a failed test's reader needs.
func (r *Result) String() string {
	return fmt.Sprintf("command: %s\nstatus: %d\nstdout: %.2000s\nstderr: %.2000s\nreport: %s",
		r.command, r.Status, r.Stdout, r.Stderr, r.JSON)
}
