//go:build linux && guest

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/rig"
	"github.com/memcap/memcap/supervisor"
)

// heldHog starts a run whose command prints its pid, and becomes a hog once
// release is called.
func heldHog(t *testing.T, backend string) (p *rig.Process, pid int, release func()) {
	stdin, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stdin.Close() }()
	p = rig.Call{Stdin: stdin, Args: []string{"--backend", backend, "-m", "32M", "-c", "echo $$; read go; exec hog 200 60"}}.Start(t)
	return p, printedPids(t, p.Stdout)[0], func() { _ = w.Close() }
}

func TestManagerReexecutesAsUserOnBookworm(t *testing.T) {
	p, _, release := heldHog(t, "systemd")
	rig.Systemctl(t, "daemon-reexec")
	rig.Eventually(t, "the manager", func() bool { return rig.Exec(t, "systemctl", "--user", "restart", "dbus.service").Status == 0 })
	release()
	p.Wait(t).Want(t, "oom/limit/certain")
	rig.NothingLeft(t)

	// And during set-up, when the next backend may have to serve.
	reexec := rig.Start(t, exec.Command("sh", "-c", "for i in 1 2 3; do systemctl --user daemon-reexec; sleep 0.3; done"))
	for range 8 {
		line, runs := tally(t)
		r := rig.Call{Args: []string{"--description", "first choice", "-m", "32M", "-c", line + "; hog 200 60"}}.Run(t).Want(t, "oom/limit")
		if runs() != 1 || r.Report.Backend != "systemd" && len(r.Report.Skipped) == 0 {
			t.Fatalf("%d runs\n%s", runs(), r)
		}
	}
	reexec.Wait(t)
	rig.Eventually(t, "the manager", func() bool { return rig.Exec(t, "systemctl", "--user", "show", "-p", "Version").Status == 0 })
	rig.NothingLeft(t)
}

func TestCgroupIsRemovedAsRoot(t *testing.T) {
	ours, err := cgroupfs.Locate(0)
	if err != nil {
		t.Fatal(err)
	}
	p, pid, release := heldHog(t, "cgroup")
	its, _ := cgroupfs.Locate(pid)
	rig.Must(t, "sh", "-c", `echo $0 >"$1/cgroup.procs" && rmdir "$2"`, strconv.Itoa(pid), ours.Dir, its.Dir)
	release()
	if r := p.Wait(t).Want(t, "oom/limit/certain"); !strings.Contains(r.Stderr, "cgroup was removed") {
		t.Fatal(r)
	}

	// A kill from outside is no OOM, whoever is first to remove the cgroup.
	p, pid, release = heldHog(t, "cgroup")
	defer release()
	its, _ = cgroupfs.Locate(pid)
	if err := cgroupfs.Destroy(its.Dir, rig.Patience); err != nil {
		t.Fatal(err)
	}
	p.Wait(t).Want(t, "signaled").WantStatus(t, 137)
	rig.NothingLeft(t)
}

func TestScopeIsStoppedAsUser(t *testing.T) {
	p, pid, release := heldHog(t, "systemd")
	defer release()
	its, _ := cgroupfs.Locate(pid)
	rig.Systemctl(t, "stop", path.Base(path.Dir(its.Dir)))
	p.Wait(t).Want(t, "signaled").WantStatus(t, 143)
	rig.NothingLeft(t)
}

func TestPidsRunOutAsRootOnBookworm(t *testing.T) {
	// The limit is set from inside the unit, so that only memcap meets it.
	const limited = `echo $0 >/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/pids.max; GOTRACEBACK=none exec "$@"`
	for limit, stops := 6, 0; stops < 1; limit += 3 {
		r := rig.Service(t).Exec(t, "sh", "-c", limited, strconv.Itoa(limit), "memcap", "run", "--backend", "watch", "-m", "32M", "--", "hog", "100", "60")
		switch {
		case r.Status == 2 && strings.Contains(r.Stderr, "failed to create new OS thread"): // the Go runtime's own error
		case wantAllOrNothing(t, r):
			stops++
		case limit > 40:
			t.Fatal(r)
		}
	}
	rig.NothingLeft(t)
}

// The storm is bounded by the unit's TasksMax, and by time.
func TestForkStormAsRootOnBookworm(t *testing.T) {
	const storm = `trap "" TERM; ulimit -u 150; f() { [ $SECONDS -lt 60 ] && { f & f & }; }; f 2>/dev/null; while :; do :; done`
	for _, backend := range []string{"cgroup", "watch"} {
		t.Run(backend, func(t *testing.T) {
			rig.Call{
				In:   rig.Service(t, "User=visitor", "Delegate=yes", "TasksMax=400"),
				Args: []string{"--backend", backend, "-m", "1G", "--timeout", "2s", "--kill-after", "200ms", "-c", storm},
			}.Run(t).Want(t, "timeout").WantStatus(t, 124)
			rig.NothingLeft(t)
		})
	}
}

// The pids of a command and its child go to strangers while the run lasts.
func TestReusedPidsAreNotSignaledAsRootOnBookworm(t *testing.T) {
	p := rig.Call{Args: []string{"--backend", "watch", "-c", `trap "" TERM; sleep 0.3 & gone=$!; wait; echo $gone; exec sleep 600`}}.Start(t)
	pid := printedPids(t, p.Stdout)[0]
	var stranger *exec.Cmd
	rig.Eventually(t, "a stranger with that pid", func() bool {
		if err := os.WriteFile("/proc/sys/kernel/ns_last_pid", fmt.Append(nil, pid-1), 0); err != nil {
			t.Fatal(err)
		}
		if stranger = exec.Command("sleep", "600"); stranger.Start() != nil || stranger.Process.Pid == pid {
			return true
		}
		_, _ = stranger.Process.Kill(), stranger.Wait()
		return false
	})
	_ = p.Cmd.Process.Kill()
	rig.Eventually(t, "the run to end", func() bool { return rig.Exec(t, "pgrep", "-x", "memcap-keeper").Status == 1 })
	_, _ = stranger.Process.Signal(syscall.SIGUSR1), stranger.Wait()
	if got := stranger.ProcessState.Sys().(syscall.WaitStatus).Signal(); got != syscall.SIGUSR1 {
		t.Errorf("the stranger was sent %v", got)
	}
}

func TestConcurrentLibraryRunsLeaveNoCgroupAsUserOnBookworm(t *testing.T) {
	var runs sync.WaitGroup
	for _, backend := range []supervisor.Backend{supervisor.Cgroup, supervisor.Systemd} {
		for range 10 {
			runs.Go(func() {
				for mib, want := range map[string]classify.Verdict{"1": classify.OK, "64": classify.OOM} {
					cmd := supervisor.Command("hog", mib)
					cmd.Backend, cmd.Limits.Memory = backend, 16<<20
					if res, err := cmd.Run(t.Context()); res.Verdict != want {
						t.Errorf("got %+v, %v; want %s", res, err, want)
					}
				}
			})
		}
	}
	runs.Wait()
	rig.NothingLeft(t)
}

// systemd signals each process of the unit, and the command is not among them.
func TestStoppingTheCallerSendsSIGTERMAsUserOnBookworm(t *testing.T) {
	for range 3 {
		unit, got := rig.Service(t), rig.Dir(t)+"/got"
		line := `trap ": >` + got + `; exit" TERM; echo $$; sleep 600 & wait`
		p := rig.Start(t, unit.Command(t, "memcap", "run", "--backend", "systemd", "-c", line))
		printedPids(t, p.Stdout)
		rig.Systemctl(t, "stop", unit.Name)
		if _, err := os.Stat(got); err != nil {
			t.Fatal("the command's trap did not run")
		}
	}
}
