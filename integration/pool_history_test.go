//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

func poolShellWithHogs(t *testing.T, backend, pool, input string) *rig.Result {
	shell := exec.Command("memcap", "shell", "--backend", backend, "--pool", pool, "-m", "48M")
	shell.Stdin = strings.NewReader(input)
	return rig.Start(t, shell).Wait(t)
}

func poolWantOOMs(t *testing.T, pool, count string) {
	t.Helper()
	want := `memcap_pool_finished_runs_total{pool="` + pool + `",verdict="oom"} ` + count + "\n"
	if metrics := rig.Must(t, "memcap", "metrics"); !strings.Contains(metrics, want) {
		t.Errorf("no %q in\n%s", want, metrics)
	}
}

func TestPoolRecordsIncidentsAsRootOnBookworm(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		poolSetUp(t, "log", "256M")
		poolShellWithHogs(t, backend, "log", "hog 100 60\nexit 0\n").WantStatus(t, 0)
		h := poolAsk(t, "history").Runs
		if len(h) != 2 || !h[0].Incident || h[0].Verdict != "oom" || h[1].Incident || h[1].Verdict != "ok" || h[0].ID != h[1].ID {
			t.Fatalf("history: %+v", h)
		}
		// A refused allocation may come before any sample.
		if backend != "rlimit" && min(h[0].Peak, h[1].Peak) < 40<<20 {
			t.Errorf("the peak was forgotten: %+v", h)
		}
		poolWantOOMs(t, "log", "1")
	})
}

func TestPoolCountsAShellsDeathOnceOnHost(t *testing.T) {
	poolSetUp(t, "once", "256M")
	poolShellWithHogs(t, "watch", "once", "exec hog 100 60\n").WantStatus(t, 137)
	poolWantOOMs(t, "once", "1")
}

type poolProgram struct {
	Program   string
	Suggested int64 `json:"suggested_limit_bytes"`
}

func poolSummary(t *testing.T) []poolProgram {
	var summary struct{ Programs []poolProgram }
	if err := json.Unmarshal([]byte(rig.Must(t, "memcap", "history", "--summary", "--json")), &summary); err != nil {
		t.Fatal(err)
	}
	return summary.Programs
}

func TestPoolSuggestionServesOnRlimitOnHost(t *testing.T) {
	rig.Need(t, "python3")
	poolSetUp(t, "advice", "256M")
	command := []string{"--", "python3", "-c", "import mmap, time; m = mmap.mmap(-1, 100 << 20); time.sleep(0.5)"}
	poolCall("rlimit", "advice", command...).Run(t).Want(t, "ok")
	limit := fmt.Sprintf("%dM", poolSummary(t)[0].Suggested>>20)
	rig.Run(t, append([]string{"--backend", "rlimit", "-m", limit}, command...)...).Want(t, "ok")
}

func TestPoolSummaryLooksIntoShellsOnHost(t *testing.T) {
	poolSetUp(t, "names", "256M")
	titled := rig.Dir(t) + "/job hunter2"
	rig.Must(t, "ln", "-s", rig.Hog(), titled)
	poolCall("watch", "names", "-c", rig.Quote(titled)+" 20 1; true").Run(t).Want(t, "ok")
	if programs := poolSummary(t); len(programs) != 1 || programs[0].Program != "job" {
		t.Errorf("got %+v", programs)
	}
}
