//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// poolListing is what ps, pool list and history print with --json.
type poolListing struct {
	Pools []struct {
		Name     string
		Use      int64 `json:"use_bytes"`
		Reserved int64 `json:"reserved_bytes"`
		Units    []struct {
			Name  string
			Use   int64 `json:"use_bytes"`
			Kills int64 `json:"oom_kills"`
		}
	}
	Runs []poolRow
}

type poolRow struct {
	ID, Pool, Program, State, Verdict, Cause string
	PID                                      int
	Use                                      int64 `json:"use_bytes"`
	Reserved                                 int64 `json:"reserved_bytes"`
	Incident                                 bool
	Peak                                     int64 `json:"peak_bytes"`
	WaitMS                                   int64 `json:"wait_ms"`
}

// poolSetUp defines pools, given as name and size, in a state directory of the
// test's own, and removes them when it ends.
func poolSetUp(t testing.TB, namesAndSizes ...string) {
	t.Setenv("MEMCAP_STATE_DIR", t.TempDir())
	poolDefine(t, namesAndSizes...)
}

func poolDefine(t testing.TB, namesAndSizes ...string) {
	for pair := range slices.Chunk(namesAndSizes, 2) {
		rig.Must(t, "memcap", "pool", "set", pair[0], "--memory", pair[1])
		t.Cleanup(func() {
			rig.Eventually(t, "pool "+pair[0]+" can be removed", func() bool {
				return rig.Exec(t, "memcap", "pool", "remove", pair[0]).Status == 0
			})
		})
	}
}

func poolAsk(t testing.TB, command ...string) (l poolListing) {
	t.Helper()
	if err := json.Unmarshal([]byte(rig.Must(t, slices.Concat([]string{"memcap"}, command, []string{"--json"})...)), &l); err != nil {
		t.Fatal(err)
	}
	return l
}

func poolAwait(t testing.TB, what string, match func(poolRow) bool) (row poolRow) {
	t.Helper()
	rig.Eventually(t, what, func() bool {
		runs := poolAsk(t, "ps").Runs
		i := slices.IndexFunc(runs, match)
		if i >= 0 {
			row = runs[i]
		}
		return i >= 0
	})
	return row
}

// poolCall runs in a pool under a ceiling that is out of the way.
func poolCall(backend, pool string, args ...string) rig.Call {
	return rig.Call{Args: append([]string{"--backend", backend, "--pool", pool, "-m", "1G", "--reserve", "8M"}, args...)}
}

// poolHold starts a hog, and returns once the pool has counted its memory.
func poolHold(t testing.TB, backend, pool string, mib int64, args ...string) (*rig.Process, poolRow) {
	t.Helper()
	before := poolAsk(t, "ps").Runs
	p := poolCall(backend, pool, append(args, "--", "hog", fmt.Sprint(mib), "300")...).Start(t)
	return p, poolAwait(t, "the hog holds its memory", func(r poolRow) bool {
		return r.Use >= (mib-2)<<20 && !slices.ContainsFunc(before, func(old poolRow) bool { return old.ID == r.ID })
	})
}

// poolSurvived proves that a run was still alive, by canceling it.
func poolSurvived(t testing.TB, p *rig.Process, row poolRow) {
	t.Helper()
	killed := rig.Exec(t, "memcap", "kill", row.ID)
	p.Wait(t).Want(t, "canceled")
	killed.WantStatus(t, 0)
}

func TestPoolEndsOneRun(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		poolSetUp(t, "sum", "128M")
		safe, row := poolHold(t, backend, "sum", 70, "-m", "80M", "--reserve", "80M")
		r := poolCall(backend, "sum", "--", "hog", "90", "60").Run(t).Want(t, "oom/pool").WantStatus(t, 137)
		if !strings.Contains(r.Report.Hint, "sum") || !strings.Contains(r.Report.Hint, "128M") {
			t.Errorf("the hint does not name the pool and its limit:\n%s", r)
		}
		poolSurvived(t, safe, row)
		if h := poolAsk(t, "history").Runs; len(h) != 2 || h[0].Cause != "pool" || h[0].Program != "hog" || h[1].Verdict != "canceled" {
			t.Errorf("history: %+v", h)
		}
		poolNothingLeft(t)
	})
}

func TestPoolSiblingIsSafeAsRootOnBookworm(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		poolSetUp(t, "team", "160M", "team/a-b", "112M", "team/a", "48M")
		safe, row := poolHold(t, backend, "team/a-b", 90)
		r := poolCall(backend, "team/a", "--", "hog", "300", "60").Run(t).Want(t, "oom/pool")
		if !strings.Contains(r.Report.Hint, "team/a") || !strings.Contains(r.Report.Hint, "48M") {
			t.Errorf("the hint does not name the pool that ran out:\n%s", r)
		}
		poolSurvived(t, safe, row)
	})
}

func TestPoolResizeInUse(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		poolSetUp(t, "elastic", "48M")
		gate := t.TempDir() + "/go"
		p := poolCall(backend, "elastic", "-c", "until [ -e "+gate+" ]; do sleep 0.05; done; hog 80 300").Start(t)
		poolAwait(t, "it runs", func(r poolRow) bool { return r.PID != 0 })
		rig.Must(t, "memcap", "pool", "set", "elastic", "--memory", "128M")
		if err := os.WriteFile(gate, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		poolAwait(t, "it outgrows the old limit", func(r poolRow) bool { return r.Use >= 78<<20 })
		rig.Must(t, "memcap", "pool", "set", "elastic", "--memory", "48M")
		p.Wait(t).Want(t, "oom/pool")
	})
}

func TestPoolSparesOnlyAFullReservationOnHost(t *testing.T) {
	poolSetUp(t, "score", "128M")
	own := rig.Must(t, "cat", "/proc/self/oom_score_adj")
	if own == "1000\n" {
		t.Skip("oom_score_adj is at its highest already")
	}
	for flags, raised := range map[string]bool{
		"-m 64M --reserve 64M": false, "-m 64M": true, "-m off": true, "-m 64M --reserve 64M --backend none": true,
	} {
		r := poolCall("watch", "score", append(strings.Fields(flags), "--", "cat", "/proc/self/oom_score_adj")...).Run(t).Want(t, "ok")
		if (r.Stdout != own) != raised {
			t.Errorf("%s: the score went from %q to %q", flags, own, r.Stdout)
		}
	}
}

func TestPoolQueueOnHost(t *testing.T) {
	poolSetUp(t, "queue", "100M")
	const backend = "watch"
	holder, _ := poolHold(t, backend, "queue", 8, "--reserve", "80M")

	ran := t.TempDir() + "/ran"
	late := poolCall(backend, "queue", "--reserve", "30M", "--queue-timeout", "100ms", "--", "touch", ran).Run(t)
	late.Want(t, "not_started").WantStatus(t, 75)
	never := poolCall(backend, "queue", "--reserve", "101M", "--", "touch", ran).Run(t)
	never.Want(t, "not_started").WantStatus(t, 125)
	poolCall(backend, "queue", "-m", "16M", "--reserve", "17M", "--", "touch", ran).Run(t).WantStatus(t, 125)
	if _, err := os.Stat(ran); err == nil || !strings.Contains(never.Stderr, "can never fit") || strings.Contains(never.Stderr, "waiting") {
		t.Errorf("a refused command ran, or waited:\n%s", never)
	}

	isWaiting := func(r poolRow) bool { return r.State == "waiting" }
	canceled := poolCall(backend, "queue", "--reserve", "30M", "--queue-timeout", "5min", "--", "true").Start(t)
	rig.Must(t, "memcap", "kill", poolAwait(t, "it waits", isWaiting).ID)
	poolRecorded(t, canceled.Wait(t).Want(t, "canceled"))

	queued := func(via ...string) *rig.Process {
		call := poolCall(backend, "queue", "--reserve", "30M", "--queue-timeout", "5min", "--", "true")
		call.Via = via
		p := call.Start(t)
		rig.Eventually(t, "it waits", func() bool { return strings.Contains(p.Stderr(), "waiting") })
		return p
	}
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(sig) { // as in a shell's background job
			continue
		}
		p := queued()
		_ = p.Cmd.Process.Signal(sig)
		poolRecorded(t, p.Wait(t).Want(t, "not_started").WantStatus(t, 128+int(sig)))
	}
	deaf := queued("nohup")
	_ = deaf.Cmd.Process.Signal(syscall.SIGHUP)
	_ = deaf.Cmd.Process.Signal(syscall.SIGTERM)
	deaf.Wait(t).WantStatus(t, 128+int(syscall.SIGTERM))

	// By default a run reserves a quarter of its ceiling.
	next := rig.Call{Args: []string{"--backend", backend, "-m", "120M", "--queue-timeout", "5min", "--", "true"}, Env: []string{"MEMCAP_POOL=queue"}}.Start(t)
	if row := poolAwait(t, "it waits", isWaiting); row.Reserved != 30<<20 {
		t.Errorf("reserved %d bytes", row.Reserved)
	}
	_ = holder.Cmd.Process.Kill()
	if r := next.Wait(t).Want(t, "ok"); strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, "waiting") {
		t.Errorf("want one line on the wait:\n%s", r)
	}
	poolNothingLeft(t)
}

func TestPoolRunWithNoCeilingTakesItsTurnOnHost(t *testing.T) {
	poolSetUp(t, "fair", "100M")
	call := func(args ...string) rig.Call {
		return rig.Call{Args: append([]string{"--backend", "watch", "--pool", "fair"}, args...)}
	}
	holder := call("--", "hog", "30", "300").Start(t)
	row := poolAwait(t, "the hog holds its memory", func(r poolRow) bool { return r.Use >= 28<<20 })
	large := call("--reserve", "80M", "--queue-timeout", "5min", "--", "true").Start(t)
	poolAwait(t, "it waits", func(r poolRow) bool { return r.State == "waiting" })
	call("--queue-timeout", "0", "--", "true").Run(t).WantStatus(t, 75)
	call("--queue-timeout", "0", "--reserve", "0", "--", "true").Run(t).Want(t, "ok")
	rig.Must(t, "memcap", "shell", "--backend", "watch", "--pool", "fair", "--queue-timeout", "0")
	poolSurvived(t, holder, row)
	large.Wait(t).Want(t, "ok")
}

func TestPoolSiblingsTakeTurnsOnHost(t *testing.T) {
	poolSetUp(t, "turns", "64M", "turns/a", "64M", "turns/b", "64M")
	holder, row := poolHold(t, "watch", "turns/a", 4, "--reserve", "64M")
	log := t.TempDir() + "/order"
	var waiting []*rig.Process
	for _, name := range []string{"a1", "a2", "a3", "b1", "b2"} {
		p := poolCall("watch", "turns/"+name[:1], "--reserve", "60M", "--queue-timeout", "5min", "-c", "echo "+name+" >>"+log).Start(t)
		rig.Eventually(t, name+" waits", func() bool { return strings.Contains(p.Stderr(), "waiting") })
		waiting = append(waiting, p)
	}
	poolSurvived(t, holder, row)
	for _, p := range waiting {
		p.Wait(t).Want(t, "ok")
	}
	if order, _ := os.ReadFile(log); string(order) != "b1\na1\nb2\na2\na3\n" {
		t.Errorf("they ran in the order %q", order)
	}
}

func TestPoolNestedRunAsRootOnBookworm(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		poolSetUp(t, "nest", "128M")
		// Counted twice, the hog would not fit; queued, it would wait for its parent.
		poolCall(backend, "nest", "-m", "8G", "--reserve", "128M", "--",
			"memcap", "run", "--pool", "nest", "--reserve", "100M", "--queue-timeout", "0", "--", "hog", "70", "1").Run(t).Want(t, "ok")
		poolNothingLeft(t)
	})
}

func TestPoolNestedRunWithoutTheMarkerAsRootOnBookworm(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		poolSetUp(t, "bare", "128M")
		inner := "env -u MEMCAP_RUN memcap run --backend watch --pool bare --reserve 100M --queue-timeout 0 -- hog 70 1"
		poolCall(backend, "bare", "-m", "8G", "--reserve", "128M", "-c", "("+inner+"; exit); exit").Run(t).Want(t, "ok")
		poolNothingLeft(t)
	})
}

func TestPoolCountsBackgroundAsRootOnBookworm(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		poolSetUp(t, "kept", "100M")
		poolCall(backend, "kept", "--reserve", "90M", "--keep-background", "-c", "hog 50 300 >/dev/null 2>&1 &").Run(t).Want(t, "ok")
		row := poolAwait(t, "it is counted", func(r poolRow) bool { return r.State == "background" && r.Use >= 48<<20 })
		poolCall(backend, "kept", "--reserve", "30M", "--", "true").Run(t).Want(t, "ok")
		poolCall(backend, "kept", "--reserve", "60M", "--queue-timeout", "0", "--", "true").Run(t).WantStatus(t, 75)
		rig.Must(t, "memcap", "kill", row.ID)
		poolNothingLeft(t)
	})
}

func TestPoolShellOutlivesThePoolAsRootOnBookworm(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		poolSetUp(t, "shells", "64M")
		shell := exec.Command("memcap", "shell", "--backend", backend, "--pool", "shells", "-m", "1G")
		shell.Stdin = strings.NewReader("x=kept\nhog 200 60\nhog 200 60\necho $x\n")
		r := rig.Start(t, shell).Wait(t).WantStatus(t, 0)
		if r.Stdout != "kept\n" || !strings.Contains(r.Stderr, "[OOM]") || !strings.Contains(r.Stderr, "shells") {
			t.Errorf("the shell died, or no hint names the pool:\n%s", r)
		}
	})
}

// poolRecorded checks that the history ends with the run, as its report has it.
func poolRecorded(t testing.TB, r *rig.Result) {
	t.Helper()
	if h := poolAsk(t, "history", "--last", "1").Runs; len(h) != 1 || h[0].ID != r.Report.ID || h[0].Verdict != r.Report.Verdict {
		t.Errorf("the history ends with %+v after\n%s", h, r)
	}
}

// poolNothingLeft adds reservations, and the pools' cgroups and slices, to what
// must go once the runs have.
func poolNothingLeft(t testing.TB) {
	t.Helper()
	rig.NothingLeft(t)
	if l := poolAsk(t, "ps"); len(l.Runs) > 0 || l.Pools[0].Reserved != 0 || l.Pools[0].Use != 0 {
		t.Errorf("left in the ledger: %+v", l)
	}
	if !rig.InGuest() {
		return
	}
	name := poolAsk(t, "pool", "list").Pools[0].Name
	rig.Eventually(t, "the pool's cgroups and slices are gone", func() bool {
		return rig.Exec(t, "find", "/sys/fs/cgroup", "-name", "memcap.pool."+name, "-o", "-name", "memcap-"+name+"*.slice").Stdout == ""
	})
}

func TestPoolInDoctorOnHost(t *testing.T) {
	poolSetUp(t, "ward", "64M")
	for _, c := range []struct{ env, backend, warning string }{
		{"MEMCAP_MEMORY=off", "watch", "only measured"},
		{"MEMCAP_POOL=ward", "watch", ""},
		{"MEMCAP_POOL=ward MEMCAP_MEMORY=off", "watch", "all 64M of pool ward"},
		{"MEMCAP_POOL=nosuch", "", "nosuch"},
		{"MEMCAP_POOL=ward MEMCAP_MEMORY=1G", "", "can never fit"},
	} {
		r := rig.Exec(t, strings.Fields("env "+c.env+" memcap doctor --json --backend watch")...)
		warnings := strings.Join(podDiagnose(t, r, c.backend, "untested untested untested working").Warnings, "\n")
		if !strings.Contains(warnings, c.warning) || c.warning == "" && strings.Contains(warnings, "no ceiling") {
			t.Errorf("%s: got the warnings %q, want %q", c.env, warnings, c.warning)
		}
	}
}
