package supervisor

import (
	"strings"
	"testing"
)

func TestNothingIsDroppedInSilence(t *testing.T) {
	for _, c := range []struct {
		cmd     Cmd
		backend Backend
		want    string
	}{
		{Cmd{Reserve: 1 << 20}, Watch, "no effect without a pool"},
		{Cmd{Reserve: 1 << 20, Pool: "p"}, Watch, ""},
		{Cmd{Pool: "p", Limits: Limits{Swap: 1 << 20}}, Cgroup, "allows no swap"},
		{Cmd{Pool: "p", Limits: Limits{Swap: Unlimited}}, Systemd, "allows no swap"},
		{Cmd{Pool: "p", Limits: Limits{Swap: NoSwap}}, Cgroup, ""},
		{Cmd{Pool: "p", Limits: Limits{Swap: 1 << 20}}, Watch, ""},
		{Cmd{Pool: "p"}, None, "may be ended when pool p runs out"},
	} {
		r := &run{cmd: c.cmd, res: &Result{Backend: c.backend, Enforced: c.backend != None}}
		r.noticeUnhonoured()
		if got := strings.Join(r.res.Warnings, "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("on %s: got %q, want %q", c.backend, got, c.want)
		}
	}
}
