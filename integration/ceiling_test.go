//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

const pythonHog = `b"x" * (400 << 20)`

// usesCgroup reports whether the kernel holds the ceiling and counts the kills.
func usesCgroup(backend string) bool { return backend == "cgroup" || backend == "systemd" }

func TestCeilingStopsPython(t *testing.T) {
	rig.Need(t, "python3")
	rig.EachBackend(t, func(t *testing.T, backend string) {
		// The sleep is for the watch, which a short spike may get past.
		program := "import time; x = " + pythonHog + "; time.sleep(60)"
		r := rig.Run(t, "--backend", backend, "-m", "200M", "--", "python3", "-c", program)
		r.Want(t, "oom/limit").WantBackend(t, backend)
		if backend != "rlimit" {
			r.Want(t, "oom/limit/certain").WantStatus(t, 137)
		}
		if limit := r.Report.LimitBytes; !r.Report.Enforced || limit == nil || *limit != 200<<20 {
			t.Errorf("the report does not give the enforced limit\n%s", r)
		}
		if !strings.Contains(r.Stderr, "[OOM]") {
			t.Errorf("no hint on stderr\n%s", r)
		}
		rig.NothingLeft(t)
	})
}

func TestCeilingLeavesRoomBelowItAsUser(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		r := rig.Run(t, "--backend", backend, "-m", "64M", "--", "hog", "56", "1").Want(t, "ok").WantStatus(t, 0)
		if r.Stdout+r.Stderr != "" {
			t.Errorf("a run that fits should be silent\n%s", r)
		}
		// Linux 5.10 has no memory.peak, so there the peak may be unknown. It is never 0.
		peak := r.Report.PeakBytes
		if peak == nil && rig.Guest() == "bullseye" && usesCgroup(backend) {
			return
		}
		source := "sampled"
		if usesCgroup(backend) && rig.Guest() != "bullseye" {
			source = "cgroup"
		}
		if peak == nil || *peak <= 0 || *peak > 64<<20 || r.Report.PeakSource != source {
			t.Errorf("want a %s peak within the limit\n%s", source, r)
		}
	})
}

// machineKills is the machine's count of OOM kills, or empty if it has none.
func machineKills() string {
	vmstat, _ := os.ReadFile("/proc/vmstat")
	_, rest, _ := strings.Cut(string(vmstat), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	return count
}

func TestStatus137AloneIsNoOOMAsUser(t *testing.T) {
	if machineKills() == "" {
		t.Skip("needs a kernel that counts OOM kills")
	}
	rig.EachBackend(t, func(t *testing.T, backend string) {
		for line, verdict := range map[string]string{"kill -9 $$": "signaled", "exit 137": "failed"} {
			var r *rig.Result
			rig.Eventually(t, "a run with no OOM kill elsewhere on the machine", func() bool {
				before := machineKills()
				r = rig.Run(t, "--backend", backend, "-m", "64M", "-c", line)
				return machineKills() == before
			})
			r.Want(t, verdict).WantStatus(t, 137)
		}
	})
}

func TestTimeoutOutranksItsOwnKillAsUser(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		r := rig.Run(t, "--backend", backend, "--timeout", "1s", "--kill-after", "200ms", "-c", `trap "" TERM; sleep 30; echo survived`)
		r.Want(t, "timeout").WantStatus(t, 124)
		if r.Stdout != "" {
			t.Errorf("the command outlived its timeout\n%s", r)
		}
		rig.NothingLeft(t)
	})
}

// In a guest root has CAP_SYS_RESOURCE, which may raise a hard limit.
func TestCommandCannotLiftTheCeiling(t *testing.T) {
	rig.Need(t, "bash")
	bashEnv := filepath.Join(t.TempDir(), "env")
	if err := os.WriteFile(bashEnv, []byte("ulimit -v unlimited\nexport REST=applied\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	const show = `echo "$REST $(ulimit -S -v) $(ulimit -H -v)"; hog 200 60`
	rig.EachBackend(t, func(t *testing.T, backend string) {
		for name, call := range map[string]rig.Call{
			"BASH_ENV":  {Env: []string{"BASH_ENV=" + bashEnv}, Args: []string{"-c", show}},
			"setrlimit": {Env: []string{"REST=applied"}, Args: []string{"-c", "ulimit -H -v unlimited; ulimit -S -v unlimited; " + show}},
		} {
			t.Run(name, func(t *testing.T) {
				call.Args = append([]string{"--backend", backend, "-m", "64M"}, call.Args...)
				r := call.Run(t).Want(t, "oom/limit")
				want := "applied "
				if backend == "rlimit" {
					want = "applied 65536 65536\n"
				}
				if !strings.HasPrefix(r.Stdout, want) {
					t.Errorf("want stdout to start with %q\n%s", want, r)
				}
			})
		}
	})
}

func TestNestedRunStaysInside(t *testing.T) {
	inners := []string{"watch"}
	if rig.InGuest() {
		inners = []string{"auto", "systemd"}
	}
	rig.EachBackend(t, func(t *testing.T, outer string) {
		for _, inner := range inners {
			t.Run(inner, func(t *testing.T) {
				args := []string{"--backend", outer, "-m", "96M"}
				if outer == "rlimit" {
					args = append(args, "--address-space", "4G") // or the inner memcap could not start
				}
				args = append(args, "--", "memcap", "run", "--backend", inner, "-m", "1G", "-c", "echo started; hog 300 30 && echo escaped")
				r := rig.Run(t, args...)
				stopped := r.Stdout == "started\n" && r.Status == 137 && strings.Contains(r.Stderr, "[OOM]")
				// A scope may lie outside the outer run, and is then refused.
				refused := inner == "systemd" && r.Stdout == "" && r.Status == 125 && strings.Contains(r.Stderr, "nested")
				if !stopped && !refused {
					t.Errorf("want the inner command stopped by the outer limit\n%s", r)
				}
				rig.NothingLeft(t)
			})
		}
	})
}
