package supervisor_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/supervisor"
)

// capped keeps off the machine's cgroups.
func capped(line string) *supervisor.Cmd {
	cmd := supervisor.Command("sh", "-c", line)
	cmd.Backend, cmd.Limits.Memory = supervisor.Rlimit, 32<<20
	return cmd
}

const oneLargeAllocation = "dd if=/dev/zero of=/dev/null bs=64M count=1"

func mustEnd(t *testing.T, cmd *supervisor.Cmd, verdict classify.Verdict, status int) *supervisor.Result {
	t.Helper()
	res, err := cmd.Wait()
	if err != nil || res.Verdict != verdict || res.ExitCode != status {
		t.Fatalf("got %+v, %v; want %s with status %d", res, err, verdict, status)
	}
	return res
}

func started(ctx context.Context, t *testing.T, cmd *supervisor.Cmd) *supervisor.Cmd {
	t.Helper()
	if err := cmd.Start(ctx); err != nil {
		t.Fatal(err)
	}
	return cmd
}

func TestStreamsDirAndEnv(t *testing.T) {
	extra, err := os.Create(t.TempDir() + "/extra")
	if err != nil {
		t.Fatal(err)
	}
	var out, log bytes.Buffer
	cmd := capped(`cat; echo $A $PWD >&2; echo four >&4; exit 3`)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Log = strings.NewReader("in\n"), &out, &out, &log
	cmd.Env, cmd.Dir, cmd.ExtraFiles = []string{"A=first", "A=last"}, "/", []*os.File{nil, extra}
	res := mustEnd(t, started(t.Context(), t, cmd), classify.Failed, 3)
	four, _ := os.ReadFile(extra.Name())
	if out.String() != "in\nlast /\n" || log.String() != out.String() || string(four) != "four\n" {
		t.Errorf("output %q, log %q, descriptor 4 %q", &out, &log, four)
	}
	if !res.Enforced || !res.Scanned || res.Limit != 32<<20 || res.CPU == nil || res.Wall <= 0 {
		t.Errorf("%+v", res)
	}
}

func TestPathGivesTheProgramAnotherName(t *testing.T) {
	cmd := capped("echo $0")
	cmd.Path, cmd.Args[0], cmd.MaxOutput = "sh", "alias", 1000
	if res := mustEnd(t, started(t.Context(), t, cmd), classify.OK, 0); res.Stdout != "alias\n" {
		t.Errorf("%+v", res)
	}
}

func TestDiscardedOutputIsStillScanned(t *testing.T) {
	var before, after syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_AS, &before)
	var kinds []supervisor.EventKind
	cmd := capped(oneLargeAllocation)
	cmd.OnEvent = func(e supervisor.Event) { kinds = append(kinds, e.Kind) }
	res := mustEnd(t, started(t.Context(), t, cmd), classify.OOM, 1)
	if !strings.HasPrefix(res.Hint, "[OOM]") || !slices.Equal(kinds, []supervisor.EventKind{"started", "oom", "finished"}) {
		t.Errorf("hint %q, events %v", res.Hint, kinds)
	}
	if _ = syscall.Getrlimit(syscall.RLIMIT_AS, &after); after != before {
		t.Errorf("the caller's own limit went from %v to %v", before, after)
	}
}

func TestZeroLimitIsNoCeiling(t *testing.T) {
	cmd := capped(oneLargeAllocation)
	cmd.Limits.Memory = 0
	if res := mustEnd(t, started(t.Context(), t, cmd), classify.OK, 0); res.Enforced {
		t.Errorf("%+v", res)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cmd := started(ctx, t, capped("exec sleep 600"))
	cancel()
	mustEnd(t, cmd, classify.Canceled, 143)
	if res, err := capped("true").Run(ctx); !errors.Is(err, context.Canceled) || res.Verdict != classify.NotStarted {
		t.Errorf("with a context that is done: %+v, %v", res, err)
	}
}

func TestSignal(t *testing.T) {
	cmd := started(t.Context(), t, capped("exec sleep 600"))
	if err := cmd.Signal(os.Kill); err != nil || cmd.PID() == 0 {
		t.Fatal(err, cmd.PID())
	}
	if res := mustEnd(t, cmd, classify.Signaled, 137); res.Signal != "SIGKILL" {
		t.Errorf("%+v", res)
	}
	if err := cmd.Signal(os.Kill); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("after the end: %v", err)
	}
}

func TestReadersAndWritersThatNeverReturn(t *testing.T) {
	stuck, unread := io.Pipe()
	defer func() { _ = stuck.Close() }()
	silent, _ := io.Pipe()
	defer func() { _ = silent.Close() }()
	cmd := capped("yes")
	cmd.Stdin, cmd.Stdout, cmd.Timeout = silent, unread, 500*time.Millisecond
	if res := mustEnd(t, started(t.Context(), t, cmd), classify.Timeout, 124); !strings.Contains(strings.Join(res.Warnings, ""), "dropped") {
		t.Errorf("%+v", res)
	}
}

func TestFailedStreamsAreErrors(t *testing.T) {
	broken := errors.New("broken")
	r, w := io.Pipe()
	_ = r.CloseWithError(broken)
	in, out := capped("cat"), capped("echo hi")
	in.Stdin, out.Stdout = iotest.ErrReader(broken), w
	for _, cmd := range []*supervisor.Cmd{in, out} {
		if res, err := cmd.Run(t.Context()); !errors.Is(err, broken) || res.Verdict != classify.Failed || res.ExitCode != 125 {
			t.Errorf("%v: got %+v, %v", cmd.Args, res, err)
		}
	}
}

func TestOtherChildrenAreNotReaped(t *testing.T) {
	other := exec.Command("sh", "-c", "exit 7")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	mustEnd(t, started(t.Context(), t, capped("sleep 0.05")), classify.OK, 0)
	if err := other.Wait(); other.ProcessState == nil || other.ProcessState.ExitCode() != 7 {
		t.Error(err)
	}
}

func TestRefusals(t *testing.T) {
	trace := t.TempDir() + "/ran"
	for want, spoil := range map[string]func(*supervisor.Cmd){
		"no command":      func(c *supervisor.Cmd) { c.Args = nil },
		"NUL":             func(c *supervisor.Cmd) { c.Env = []string{"A=\x00"} },
		"at least 4 MiB":  func(c *supervisor.Cmd) { c.Limits.Memory = 512 },
		"negative":        func(c *supervisor.Cmd) { c.Timeout = -1 },
		"above the hard":  func(c *supervisor.Cmd) { c.Limits.AddressSpace, c.Limits.AddressSpaceHard = 2<<30, 1<<30 },
		"unknown backend": func(c *supervisor.Cmd) { c.Backend = supervisor.Fail },
		"no name for":     func(c *supervisor.Cmd) { c.Unit.Name = "../x" },
		`"b c" is no`:     func(c *supervisor.Cmd) { c.Unit.Name, c.Unit.Slice = "a", "b c" },
		"not a directory": func(c *supervisor.Cmd) { c.Dir = trace },
		"keeper":          func(c *supervisor.Cmd) { c.KeeperPath = "/bin/true" },
		"too many":        func(c *supervisor.Cmd) { c.ExtraFiles = slices.Repeat([]*os.File{os.Stdin}, 300) },
	} {
		cmd := capped(": >" + trace)
		spoil(cmd)
		res, err := cmd.Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || res.Verdict != classify.NotStarted || res.ExitCode != 125 || res.Error != err.Error() {
			t.Errorf("want %q: got %+v, %v", want, res, err)
		}
		if _, err := os.Stat(trace); err == nil {
			t.Fatalf("%s: the command ran", want)
		}
	}
}

func TestProgramErrors(t *testing.T) {
	binary := t.TempDir() + "/binary"
	if err := os.WriteFile(binary, []byte("\x7fELF\x00\x00"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args   []string
		err    error
		status int
	}{
		{[]string{"no-such-program"}, exec.ErrNotFound, 127},
		{[]string{"/no/such/program"}, fs.ErrNotExist, 127},
		{[]string{"/"}, fs.ErrPermission, 126},
		{[]string{binary}, syscall.ENOEXEC, 126},
		{[]string{"true", strings.Repeat("x", 20<<20)}, syscall.E2BIG, 126},
	} {
		cmd := capped("")
		cmd.Args = c.args
		if res, err := cmd.Run(t.Context()); !errors.Is(err, c.err) || res.ExitCode != c.status {
			t.Errorf("%s: got status %d, %v", c.args[0], res.ExitCode, err)
		}
	}
}

func TestCmdRunsOnce(t *testing.T) {
	cmd := capped("true")
	if _, err := cmd.Wait(); err == nil {
		t.Error("Wait before Start succeeded")
	}
	mustEnd(t, started(t.Context(), t, cmd), classify.OK, 0)
	if _, err := cmd.Run(t.Context()); err == nil {
		t.Error("a second Run succeeded")
	}
}

// A Go trampoline fails here about two times in five.
func TestLargeArgumentsUnderASmallLimit(t *testing.T) {
	for range 30 {
		cmd := capped("true")
		cmd.Args = append([]string{"true"}, slices.Repeat([]string{strings.Repeat("x", 100_000)}, 15)...)
		mustEnd(t, started(t.Context(), t, cmd), classify.OK, 0)
	}
}

// canceledLate is canceled just after the first look at it.
type canceledLate struct {
	context.Context
	looks atomic.Int32
}

func (c *canceledLate) Err() error {
	if c.looks.Add(1) > 1 {
		return context.Canceled
	}
	return nil
}

func TestCancelDuringSetUpIsNotTheBackendsFault(t *testing.T) {
	cmd := capped("true")
	cmd.Backend, cmd.CgroupParent = supervisor.Cgroup, t.TempDir() // no cgroup, so refused
	if _, err := cmd.Run(&canceledLate{Context: t.Context()}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
