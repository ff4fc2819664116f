//go:build linux

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/rig"
)

// helperOf finds the process of this name below memcap's, or returns 0.
func helperOf(memcap int, name string) int {
	for _, pid := range proc.Descendants(memcap) {
		if comm, _ := os.ReadFile(proc.Dir(pid) + "/comm"); string(comm) == name+"\n" {
			return pid
		}
	}
	return 0
}

func killHelper(t *testing.T, p *rig.Process, name string, sig syscall.Signal) {
	t.Helper()
	var pid int
	rig.Eventually(t, name, func() bool { pid = helperOf(p.Cmd.Process.Pid, name); return pid != 0 })
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}

// tally returns a shell line that counts its runs, and a way to read the count.
func tally(t *testing.T) (line string, runs func() int) {
	file := rig.Dir(t) + "/tally"
	return "echo >>" + rig.Quote(file), func() int {
		text, _ := os.ReadFile(file)
		return len(text)
	}
}

func TestKeeperIsKilledAsUser(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		p := rig.Call{Args: []string{"--backend", backend, "-m", "64M", "-c", "setsid sleep 600 & sleep 0.2; echo $! $$; wait"}}.Start(t)
		pids := printedPids(t, p.Stdout)
		killHelper(t, p, "memcap-keeper", syscall.SIGKILL)
		if r := p.Wait(t).Want(t, "canceled").WantStatus(t, 125); !strings.Contains(r.Stderr, "keeper") || anyAlive(pids) {
			t.Fatal(r)
		}
		rig.NothingLeft(t)
	})
}

func TestKeeperHangsOnHost(t *testing.T) {
	p := rig.Call{Args: []string{"--backend", "watch", "--timeout", "3s", "-c", "echo $$; exec sleep 600"}}.Start(t)
	pids := printedPids(t, p.Stdout)
	killHelper(t, p, "memcap-keeper", syscall.SIGSTOP)
	if r := p.Wait(t).WantStatus(t, 125); anyAlive(pids) {
		t.Fatal(r)
	}
}

func TestWitnessIsKilledOnHost(t *testing.T) {
	p := rig.Call{Args: []string{"--backend", "watch", "-c", "echo $$; exec sleep 600"}}.Start(t)
	printedPids(t, p.Stdout)
	killHelper(t, p, "signal-witness", syscall.SIGKILL)
	_ = p.Cmd.Process.Signal(syscall.SIGTERM)
	p.Wait(t).Want(t, "signaled").WantStatus(t, 143)
}

// The kill comes later and later, from the first step of set-up to the last of
// tear-down.
func TestKilledAtEveryStepAsUserOnBookworm(t *testing.T) {
	steps := 60
	if rig.InGuest() {
		steps = 12
	}
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		flags := []string{"run", "--backend", backend, "-m", "64M", "--", "sh", "-c"}
		began := time.Now()
		rig.Must(t, slices.Concat([]string{"memcap"}, flags, []string{":"})...)
		span := time.Since(began)
		for _, victim := range []string{"memcap", "group", "keeper"} {
			for step := range steps {
				line, runs := tally(t)
				cmd := exec.Command("memcap", append(flags, line)...)
				cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				// Unreaped, it keeps its pid and its group's.
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				_ = syscall.Nanosleep(new(syscall.NsecToTimespec(int64(span)*int64(step)/int64(steps))), nil)
				killAtOnce(cmd.Process.Pid, victim)
				_ = cmd.Wait()
				status, ran := cmd.ProcessState.ExitCode(), runs()
				if ran > 1 || status == 0 && ran != 1 || status != 0 && status != -1 && status != 125 {
					t.Fatalf("%s killed at step %d: status %d after %d runs", victim, step, status, ran)
				}
			}
			rig.NothingLeft(t)
		}
	})
}

func killAtOnce(memcap int, victim string) {
	switch victim {
	case "memcap":
		_ = syscall.Kill(memcap, syscall.SIGKILL)
	case "group":
		_ = syscall.Kill(-memcap, syscall.SIGKILL)
	default:
		for _, pid := range proc.Descendants(memcap) {
			args, _ := os.ReadFile(proc.Dir(pid) + "/cmdline")
			if s, err := new(proc.Reader).Stat(pid); err == nil && s.Parent == memcap && strings.HasPrefix(string(args), "memcap-keeper") {
				_ = proc.Signal(pid, s.Start, syscall.SIGKILL)
			}
		}
	}
}

// wantAllOrNothing checks a run of a hog under a shortage: it was stopped at
// its ceiling, or memcap said why it could not do its job.
func wantAllOrNothing(t *testing.T, r *rig.Result) (stopped bool) {
	t.Helper()
	stopped = strings.Contains(r.Stderr, "[OOM]")
	refused := r.Status == 125 && strings.HasPrefix(r.Stderr, "memcap: ") && strings.Contains(r.Stderr, "; ")
	if !stopped && !refused {
		t.Fatal(r)
	}
	return stopped
}

func TestDescriptorsRunOutAsUserOnBookworm(t *testing.T) {
	rig.Need(t, "prlimit")
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		// With fewer, the Go runtime fails before any of memcap's code runs.
		for limit, stops := 8, 0; stops < 3; limit++ {
			r := rig.Exec(t, "prlimit", "--nofile="+strconv.Itoa(limit), "memcap", "run", "--backend", backend, "-m", "32M", "--", "hog", "100", "5")
			if wantAllOrNothing(t, r) {
				stops++
			} else if limit > 64 {
				t.Fatal(r)
			}
		}
		rig.NothingLeft(t)
	})
}

func TestDiskIsFullOnHost(t *testing.T) {
	for _, flag := range []string{"--report", "--log", "--events"} {
		line, runs := tally(t)
		r := rig.Exec(t, "memcap", "run", "--backend", "watch", flag, "/dev/full", "-c", line+"; seq 100000; exit 3").WantStatus(t, 3)
		if runs() != 1 || !strings.HasSuffix(r.Stdout, "\n100000\n") || strings.Count(r.Stderr, "no space left") != 1 {
			t.Fatal(r)
		}
	}
}

func TestLostOutputIsNoSuccessOnHost(t *testing.T) {
	const run = "memcap run --backend watch "
	for line, want := range map[string]string{
		run + `--log /dev/null -- echo hi >/dev/full; echo $?`: "125\n",
		// The reader waits for memcap's exit, so the tail can't be delivered.
		`{ ` + run + `--timeout 1s -- head -c 300000 /dev/zero; echo $? >done; } | until test -s done; do sleep 0.1; done; cat done`: "124\n",
		// A signal that the command has outlived is no reason to give up on the reader.
		`{ sh -c 'exec ` + run + `-c "trap \": >got\" HUP; kill -HUP $$; until test -e got; do sleep 0.05; done; head -c 300000 /dev/zero"'; } | { sleep 2; wc -c; }`: "300000\n",
	} {
		cmd := exec.Command("env", "--default-signal", "sh", "-c", line)
		cmd.Dir = rig.Dir(t)
		if r := rig.Start(t, cmd).Wait(t); r.Stdout != want {
			t.Errorf("want %q\n%s", want, r)
		}
	}
}

func TestReaderNeverReadsOnHost(t *testing.T) {
	for _, c := range []struct {
		name   string
		flags  []string
		signal syscall.Signal
		status int
	}{
		{"timeout", []string{"--timeout", "1s"}, 0, 124},
		{"timeout with more to say", []string{"--timeout", "1s", "--stats", "--log", "/dev/null"}, 0, 124},
		{"signal", nil, syscall.SIGTERM, 143},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _, _ = r.Close(), w.Close() }()
			full := rig.Dir(t) + "/full"
			line := fmt.Sprintf("sleep 600 & head -c 100000 /dev/zero; : >%s; exec yes", rig.Quote(full))
			cmd := exec.Command("memcap", append(append([]string{"run", "--backend", "watch"}, c.flags...), "-c", line)...)
			cmd.Stdout, cmd.Stderr = w, w
			p := rig.Start(t, cmd)
			if c.signal != 0 {
				rig.Eventually(t, "the pipe to fill", func() bool { _, err := os.Stat(full); return err == nil })
				_ = cmd.Process.Signal(c.signal)
			}
			p.Wait(t).WantStatus(t, c.status)
			rig.NothingLeft(t)
		})
	}
}
