//go:build linux && guest

package integration

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// No one cgroup holds runs on different backends, so their keepers must.
func TestPoolAcrossBackendsAsUserOnBookworm(t *testing.T) {
	for _, pair := range [][2]string{{"cgroup", "systemd"}, {"systemd", "watch"}, {"watch", "cgroup"}} {
		t.Run(pair[0]+"+"+pair[1], func(t *testing.T) {
			poolSetUp(t, "mixed", "128M")
			safe, row := poolHold(t, pair[0], "mixed", 70, "-m", "80M", "--reserve", "80M")
			poolCall(pair[1], "mixed", "--", "hog", "90", "60").Run(t).Want(t, "oom/pool")
			poolSurvived(t, safe, row)
		})
	}
}

func TestPoolPageCacheIsNotUseAsUserOnBookworm(t *testing.T) {
	poolSetUp(t, "cache", "100M")
	file := "/var/tmp/pool-cache"
	t.Cleanup(func() { _ = os.Remove(file) })
	p := poolCall("cgroup", "cache", "-c", "head -c 80M /dev/zero >"+file+"; sync; echo written; hog 8 300").Start(t)
	rig.Eventually(t, "the file is written", func() bool { return p.Stdout() != "" })
	row := poolAwait(t, "the hog is counted", func(r poolRow) bool { return r.Use >= 6<<20 })
	poolCall("cgroup", "cache", "--reserve", "70M", "--", "true").Run(t).Want(t, "ok")
	poolSurvived(t, p, row)
}

func TestPoolOnAFullDiskAsRootOnBookworm(t *testing.T) {
	dir := t.TempDir()
	rig.Must(t, "mount", "-t", "tmpfs", "-o", "size=2M,mode=700", "tmpfs", dir)
	t.Cleanup(func() { rig.Must(t, "umount", "--lazy", dir) })
	t.Setenv("MEMCAP_STATE_DIR", dir)
	poolDefine(t, "full", "64M")
	rig.Exec(t, "cp", "/dev/zero", dir+"/filler").WantStatus(t, 1)

	if r := poolCall("watch", "full", "--", "true").Run(t).Want(t, "ok"); !strings.Contains(strings.Join(r.Report.Warnings, "\n"), "history") {
		t.Errorf("no warning of the lost record:\n%s", r)
	}
	poolCall("watch", "full", "--", "hog", "200", "60").Run(t).Want(t, "oom/pool")
	rig.Exec(t, "memcap", "pool", "set", "full", "--memory", "1G").WantStatus(t, 125)
	if list := rig.Must(t, "memcap", "pool", "list"); !strings.Contains(list, " 64M ") {
		t.Errorf("the failed change left:\n%s", list)
	}
	rig.Must(t, "rm", dir+"/filler")
}

// poolStandIn installs the program that the units in contrib start: an agent
// that does the given runs, and then holds 20 MiB.
func poolStandIn(t *testing.T, runs string) (reports string) {
	reports = rig.Dir(t)
	script := "#!/bin/sh\n" + strings.ReplaceAll(runs, "REPORTS", reports) + "\nexec hog 20 300\n"
	if err := os.WriteFile("/usr/local/bin/agent", []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	rig.Must(t, "ln", "-s", rig.Memcap(), rig.Hog(), "/usr/local/bin")
	t.Cleanup(func() { poolShell(t, "rm /usr/local/bin/{agent,memcap,hog}") })
	return reports
}

func poolReport(t *testing.T, file string) (r rig.Report) {
	t.Helper()
	rig.Eventually(t, file+" is written", func() bool {
		data, _ := os.ReadFile(file)
		return json.Unmarshal(data, &r) == nil
	})
	return r
}

func poolShell(t *testing.T, script string) string {
	t.Helper()
	return rig.Must(t, "bash", "-euc", script)
}

// This follows docs/servers.md, "Agents under different accounts".
func TestPoolOfAccountsAsRoot(t *testing.T) {
	reports := poolStandIn(t, `memcap run -m 1G --report REPORTS/$USER -- hog 90`)
	t.Cleanup(func() {
		poolShell(t, `systemctl stop agent@agent agent@visitor memcap-metrics.timer
			rm -r /etc/systemd/system/{agent@*,memcap-metrics.*} /var/lib/prometheus
			memcap pool remove agents/agent; memcap pool remove agents/visitor; memcap pool remove agents`)
		if left := rig.Exec(t, "find", "/etc/systemd", "/run/systemd", "/dev/shm", "-name", "memcap-agents*", "-o", "-name", "memcap-0-*").Stdout; left != "" {
			t.Errorf("left after removal:\n%s", left)
		}
	})
	poolShell(t, `memcap pool set agents --memory 256M
		memcap pool set agents/agent --memory 64M
		memcap pool set agents/visitor --memory 192M
		cp ../contrib/systemd/system/* /etc/systemd/system/
		for user in agent visitor; do
			mkdir -p /etc/systemd/system/agent@$user.service.d
			memcap pool unit agents/$user > /etc/systemd/system/agent@$user.service.d/pool.conf
		done
		rm -rf /run/systemd/system.control/memcap* /run/systemd/system/memcap* /dev/shm/memcap-0-* # as a reboot would
		systemctl daemon-reload
		systemctl start agent@agent agent@visitor`)
	if r := poolReport(t, reports+"/agent"); !strings.HasPrefix(r.Outcome(), "oom/pool") || r.Backend != "cgroup" {
		t.Errorf("in the small pool: %+v", r)
	}
	if r := poolReport(t, reports+"/visitor"); r.Outcome() != "ok" {
		t.Errorf("in the large pool: %+v", r)
	}
	rig.Eventually(t, "root sees each agent's use and kills", func() bool {
		p := poolAsk(t, "pool", "list").Pools
		return p[0].Use >= 36<<20 && len(p[1].Units) == 1 && p[1].Units[0].Kills > 0 && p[1].Units[0].Use >= 18<<20 &&
			len(p[2].Units) == 1 && p[2].Units[0].Kills == 0
	})
	t.Log("\n" + rig.Must(t, "memcap", "pool", "list"))
	rig.Exec(t, "memcap", "pool", "remove", "agents/agent").WantStatus(t, 125)
	if got := poolShell(t, `memcap pool set agents/agent --memory 48M
		cat /sys/fs/cgroup/memcap.slice/memcap-agents.slice/memcap-agents-agent.slice/memory.max`); got != "50331648\n" {
		t.Errorf("after a resize, memory.max is %q", got)
	}

	poolShell(t, `mkdir -p /var/lib/prometheus/node-exporter; systemctl start memcap-metrics.timer`)
	rig.Eventually(t, "the metrics are exported", func() bool {
		data, _ := os.ReadFile("/var/lib/prometheus/node-exporter/memcap.prom")
		return strings.Contains(string(data), `memcap_unit_oom_kills_total{pool="agents/visitor",unit="agent@visitor.service"} 0`)
	})

	asAgent := []string{"sudo", "-u", "agent", "-H", "env"}
	if r := rig.Exec(t, append(asAgent, rig.Memcap(), "pool", "list")...); strings.Contains(r.Stdout, "agents") {
		t.Errorf("another user sees root's pools:\n%s", r)
	}
	rig.Exec(t, append(asAgent, "MEMCAP_STATE_DIR=/root/.local/state/memcap", rig.Memcap(), "history")...).WantStatus(t, 125)
	if modes := poolShell(t, "stat -c %a /dev/shm/memcap-0-* /root/.local/state/memcap"); modes != "600\n700\n" {
		t.Errorf("the ledger and the state directory have modes %q", modes)
	}
}

// This follows docs/servers.md, "Agents under one account".
func TestPoolRootlessServerAsRoot(t *testing.T) {
	// Forced, since a busy guest's manager may be slow enough to be passed over.
	reports := poolStandIn(t, `memcap run --backend systemd -m 1G --reserve 8M --report REPORTS/hog -- hog 90 60`)
	login := func(script string) string {
		return rig.Login(t, "agent").Exec(t, "bash", "-euc", script).WantStatus(t, 0).Stdout
	}
	t.Cleanup(func() {
		if left := login(`systemctl --user stop agent@alice; rm ~/.config/systemd/user/agent@.service
			memcap pool remove agents/alice; memcap pool remove agents
			shopt -s nullglob; printf %s $XDG_RUNTIME_DIR/systemd/user*/memcap-agents* /dev/shm/memcap-1000-*`); left != "" {
			t.Errorf("left after removal:\n%s", left)
		}
	})
	login(`memcap pool set agents --memory 256M
		memcap pool set agents/alice --memory 64M
		install -D -m 644 -t ~/.config/systemd/user /job/src/contrib/systemd/user/agent@.service
		systemctl --user start agent@alice`)
	if r := poolReport(t, reports+"/hog"); !strings.HasPrefix(r.Outcome(), "oom/pool") {
		t.Errorf("got %+v", r)
	}
	// The operator's shell and the service must agree on where the state is.
	if history := login("env -u HOME -u XDG_RUNTIME_DIR memcap history"); !strings.Contains(history, "oom/pool") {
		t.Errorf("history:\n%s", history)
	}
}
