//go:build linux

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/rig"
	"github.com/memcap/memcap/supervisor"
)

// scattered leaves processes behind in every way, prints their pids on one
// line, and goes on with what follows.
const scattered = `sleep 600 & a=$!; setsid sleep 600 & b=$!
c=$( (env -i setsid sh -c 'trap "" TERM; echo $$; exec sleep 600 >&-' &) ); echo $a $b $c; `

func printedPids(t *testing.T, output func() string) (pids []int) {
	t.Helper()
	rig.Eventually(t, "a line of pids", func() bool { return strings.Contains(output(), "\n") })
	line, _, _ := strings.Cut(output(), "\n")
	for _, word := range strings.Fields(line) {
		pid, err := strconv.Atoi(word)
		if err != nil {
			t.Fatalf("no pids in %q", output())
		}
		pids = append(pids, pid)
	}
	return pids
}

func anyAlive(pids []int) bool {
	for _, pid := range pids {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil && !strings.Contains(string(status), "(zombie)") {
			return true
		}
	}
	return false
}

func leftoversIn(t *testing.T, r *rig.Result) int {
	t.Helper()
	var report struct{ Leftovers int }
	if err := json.Unmarshal(r.JSON, &report); err != nil {
		t.Fatal(err)
	}
	return report.Leftovers
}

func TestLeftoversAreEndedAndCountedAsUser(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		r := rig.Run(t, "--backend", backend, "-m", "64M", "-c", scattered+"exit 3").Want(t, "failed").WantStatus(t, 3)
		if anyAlive(printedPids(t, func() string { return r.Stdout })) || leftoversIn(t, r) != 3 || !strings.Contains(r.Stderr, "ended 3 leftover") {
			t.Fatal(r)
		}
		rig.NothingLeft(t)
	})
}

func TestTimeoutEndsWhatLeftTheSessionAsUserOnBookworm(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		r := rig.Run(t, "--backend", backend, "--timeout", "1s", "-c", "setsid sleep 60 & echo $!; wait").Want(t, "timeout").WantStatus(t, 124)
		if anyAlive(printedPids(t, func() string { return r.Stdout })) {
			t.Fatal(r)
		}
	})
}

func TestKeptBackgroundIsCappedAndHeardAsUser(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		fifo := rig.Dir(t) + "/fifo"
		rig.Must(t, "mkfifo", fifo)
		line := `(read x <` + rig.Quote(fifo) + `; echo late; hog 200 5 2>/dev/null; echo status $? >&2) & echo early`
		p := rig.Call{
			Via:  []string{"sh", "-c", `"$@"; echo returned $?`, "-"},
			Args: []string{"--backend", backend, "-m", "64M", "--on-oom", "process", "--keep-background", "-c", line},
		}.Start(t)
		rig.Eventually(t, "memcap to return", func() bool { return strings.Contains(p.Stdout(), "returned") })
		rig.Must(t, "sh", "-c", `echo >"$0"`, fifo)
		r := p.Wait(t).Want(t, "ok")
		if r.Stdout != "early\nreturned 0\nlate\n" || !strings.Contains(r.Stderr, "status 1") || leftoversIn(t, r) != 1 {
			t.Fatal(r)
		}
		rig.NothingLeft(t)
	})
}

func TestSignalsReachTheCommandOnceAsUserOnBookworm(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		events := rig.Dir(t) + "/events"
		cmd := exec.Command("env", append([]string{"--default-signal", "memcap", "run", "--backend", backend, "-m", "4G", "-p", "LimitAS=infinity", "--events", events, "--"}, signalLog...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		p, want := rig.Start(t, cmd), "listening\n"
		startedRun(t, events)
		send := func(pid int, sig syscall.Signal) {
			rig.Eventually(t, want, func() bool { return len(p.Stdout()) >= len(want) })
			if err := syscall.Kill(pid, sig); err != nil {
				t.Fatal(err)
			}
			want += fmt.Sprintf("<%d>\n", sig)
		}
		for _, target := range []int{cmd.Process.Pid, -cmd.Process.Pid} {
			for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
				send(target, sig)
			}
		}
		send(cmd.Process.Pid, syscall.SIGUSR1)
		if r := p.Wait(t).WantStatus(t, 0); r.Stdout != want {
			t.Fatalf("want %q\n%s", want, r)
		}
	})
}

// The signal races memcap's news that the command has started.
func TestSignalToOwnGroupAtTheStartArrivesOnceOnHost(t *testing.T) {
	for range 40 {
		cmd := exec.Command("memcap", "run", "--backend", "watch", "--", "sh", "-c", `trap 'echo got' USR1; kill -USR1 0; sleep 0.02`)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if r := rig.Start(t, cmd).Wait(t); r.Stdout != "got\n" {
			t.Fatal(r)
		}
	}
}

func TestRareSignalsArePassedOnOnHost(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGALRM, syscall.SIGXCPU, syscall.SIGPWR, 37} {
		p := rig.Call{Args: []string{"--backend", "watch", "-c", "ulimit -c 0; echo $$; exec sleep 600"}}.Start(t)
		command := printedPids(t, p.Stdout)
		// They are taken over a moment after the start.
		rig.Eventually(t, "the command to die", func() bool { return p.Cmd.Process.Signal(sig) != nil || !anyAlive(command) })
		p.Wait(t).Want(t, "signaled").WantStatus(t, 128+int(sig))
	}
}

// pkill signals each process of that name, which must not look like a signal to
// the command's group.
func TestSignalToEachProcessNamedMemcapOnHost(t *testing.T) {
	p := rig.Call{Args: []string{"--backend", "watch", "-c", "echo $$; exec sleep 600"}}.Start(t)
	printedPids(t, p.Stdout)
	rig.Eventually(t, "the witness", func() bool {
		args, _ := os.ReadFile(proc.Dir(helperOf(p.Cmd.Process.Pid, "signal-witness")) + "/cmdline")
		return len(args) > 0 && args[0] == 0
	})
	for _, pid := range append(proc.Descendants(p.Cmd.Process.Pid), p.Cmd.Process.Pid) {
		name, _ := os.ReadFile(proc.Dir(pid) + "/comm")
		if args, _ := os.ReadFile(proc.Dir(pid) + "/cmdline"); strings.Contains(string(name)+string(args), "memcap") {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
	}
	p.Wait(t).Want(t, "signaled").WantStatus(t, 143)
}

func TestStopsAreMirroredOnHost(t *testing.T) {
	cmd := exec.Command("env", "--default-signal", "memcap", "run", "--backend", "watch", "-c", "echo $$; exec sleep 600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p := rig.Start(t, cmd)
	command, memcap := printedPids(t, p.Stdout)[0], cmd.Process.Pid
	for _, step := range []struct {
		pid int
		sig syscall.Signal
	}{
		{command, syscall.SIGSTOP}, {command, syscall.SIGCONT}, {memcap, syscall.SIGTSTP}, {memcap, syscall.SIGCONT},
		{-memcap, syscall.SIGTSTP}, {-memcap, syscall.SIGCONT}, {command, syscall.SIGSTOP},
	} {
		_ = syscall.Kill(step.pid, step.sig)
		want := step.sig != syscall.SIGCONT
		rig.Eventually(t, fmt.Sprint("both to follow ", step), func() bool { return proc.Stopped(command) == want && proc.Stopped(memcap) == want })
	}
	_ = syscall.Kill(command, syscall.SIGKILL)
	p.Wait(t).WantStatus(t, 137)
}

func TestForwardedSignalIsSignaledOnHost(t *testing.T) {
	p := rig.Call{Args: []string{"--backend", "watch", "-c", "echo $$; exec sleep 600"}}.Start(t)
	printedPids(t, p.Stdout)
	_ = p.Cmd.Process.Signal(syscall.SIGTERM)
	if r := p.Wait(t).Want(t, "signaled").WantStatus(t, 143); r.Report.Signal != "SIGTERM" {
		t.Fatal(r)
	}
}

// libraryHost runs a shell line through the library, from a goroutine whose
// thread ends as soon as the command has started.
var libraryHost = rig.Program("library-host", func(args []string) int {
	cmd := supervisor.Command("bash", "-c", args[1])
	cmd.Backend, cmd.Limits.Memory = supervisor.Backend(args[0]), 64<<20
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		started <- cmd.Start(context.Background())
	}()
	<-started
	res, err := cmd.Wait()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return res.ExitCode
})

func TestCommandOutlivesTheThreadThatStartedItAsUserOnBookworm(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		rig.Exec(t, append(libraryHost, backend, "sleep 0.3; exit 9")...).WantStatus(t, 9)
	})
}

func TestTreeGoesWithItsKilledCallerAsUser(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		cli := []string{"memcap", "run", "--backend", backend, "-m", "64M", "--keep-background", "-c", scattered + "wait"}
		for name, c := range map[string]struct {
			argv []string
			sign int
		}{
			"memcap": {cli, 1}, "its group": {cli, -1},
			"a library's host": {append(libraryHost, backend, scattered+"wait"), 1},
		} {
			t.Run(name, func(t *testing.T) {
				cmd := exec.Command(c.argv[0], c.argv[1:]...)
				cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				p := rig.Start(t, cmd)
				pids := printedPids(t, p.Stdout)
				if err := syscall.Kill(c.sign*cmd.Process.Pid, syscall.SIGKILL); err != nil {
					t.Fatal(err)
				}
				rig.Eventually(t, "the tree to go", func() bool { return !anyAlive(pids) })
				p.Wait(t)
				rig.NothingLeft(t)
			})
		}
	})
}
