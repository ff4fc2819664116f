package supervisor

import (
	"errors"
	"strings"
	"testing"

	"github.com/memcap/memcap/classify"
)

func TestOnlyAStopAtTheCeilingIsProof(t *testing.T) {
	stopped := &Result{Verdict: classify.OOM, Cause: classify.CauseLimit, Confidence: classify.Certain}
	for _, c := range []struct {
		name    string
		backend Backend
		res     *Result
		output  string
		err     error
		health  Health
		detail  string
	}{
		{"stopped", Watch, stopped, "", nil, HealthWorking, "stopped"},
		{"both halves of rlimit", Rlimit, stopped, trialRefused, nil, HealthWorking, "RLIMIT_AS"},
		{"only the watch of rlimit", Rlimit, stopped, "", nil, HealthBroken, "RLIMIT_AS"},
		{"not stopped", Cgroup, &Result{Verdict: classify.OK, Warnings: []string{"swap is open"}}, "", nil, HealthBroken, "swap is open"},
		{"stopped from outside", Cgroup, &Result{Verdict: classify.OOM, Cause: classify.CauseOuter, Confidence: classify.Certain}, "", nil, HealthBroken, "oom/outer"},
		{"crashed", Watch, &Result{Verdict: classify.Failed, ExitCode: 2}, "", nil, HealthBroken, "status 2"},
		{"refused", Systemd, &Result{Skipped: []Skipped{{Systemd, "no bus", "linger"}}}, "", errors.New("x"), HealthUnavailable, "no bus"},
		{"no result", Watch, nil, "", errors.New("no keeper"), HealthUnavailable, "no keeper"},
	} {
		if got := judgeTrial(c.backend, c.res, c.output, c.err); got.Health != c.health || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("%s: %+v", c.name, got)
		}
	}
}
