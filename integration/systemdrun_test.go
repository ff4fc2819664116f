//go:build linux && guest

package integration

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// showLimits prints what a command finds in its own cgroup. A file is absent
// when its controller is off, which means the same as its default.
const showLimits = `IFS=: read -r _ _ cgroup </proc/self/cgroup
show() {
	value=$2
	[ -e "/sys/fs/cgroup$cgroup/$1" ] && read -r value <"/sys/fs/cgroup$cgroup/$1"
	echo "$1=$value"
}
show memory.max max; show memory.high max; show memory.swap.max max; show memory.oom.group 0
show pids.max max; show cpu.max "max 100000"; show cpu.weight 100
printf as=; ulimit -S -v; printf as.hard=; ulimit -H -v`

// limitsUnder runs showLimits under a command in systemd-run's style.
func limitsUnder(t *testing.T, launcher ...string) (limits map[string]string, stderr string) {
	t.Helper()
	// The script goes in on stdin, since a service's arguments have $ expanded.
	cmd := exec.Command(launcher[0], append(launcher[1:], "sh")...)
	cmd.Stdin = strings.NewReader(showLimits)
	r := rig.Start(t, cmd).Wait(t).WantStatus(t, 0)
	limits = map[string]string{}
	for line := range strings.Lines(r.Stdout) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		limits[name] = value
	}
	if len(limits) != 9 {
		t.Fatalf("want 9 limits\n%s", r)
	}
	return limits, r.Stderr
}

func TestFlagsMatchSystemdRun(t *testing.T) {
	// A scope is compared whole, but for the manager's own default for TasksMax.
	const scope = "memory.max memory.high memory.swap.max memory.oom.group cpu.max cpu.weight as as.hard"
	for _, c := range []struct{ flags, compare string }{
		{"--scope", scope},
		{"--scope -p MemoryMax=512M -p MemorySwapMax=0", scope},
		{"--scope -pMemoryMax=1.5G --property=MemoryHigh=100000001 --property MemorySwapMax=64M", scope},
		{"--scope -p MemoryMax=25% -p MemoryHigh=12.5% -p TasksMax=1%", scope + " pids.max"},
		{"--scope -p MemoryMax=64M -p MemoryMax=infinity -p MemorySwapMax=infinity -p TasksMax=infinity", scope + " pids.max"},
		{"--scope -Gp TasksMax=7 -p CPUQuota=150% -p CPUWeight=20", scope + " pids.max"},
		// systemd takes these for a service only, at least in some versions.
		{"--wait -P -p MemoryMax=64M -p OOMPolicy=kill -p LimitAS=1G:2G", "memory.max memory.oom.group as as.hard"},
		{"--pipe -G -p OOMPolicy=continue -p LimitAS=512M", "memory.oom.group as as.hard"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			flags := append([]string{rig.Manager()}, strings.Fields(c.flags)...)
			want, _ := limitsUnder(t, append([]string{"systemd-run"}, flags...)...)
			for _, backend := range []string{"cgroup", "systemd"} {
				got, stderr := limitsUnder(t, slices.Concat([]string{"env", "MEMCAP_BACKEND=" + backend, "memcap"}, flags)...)
				for _, name := range strings.Fields(c.compare) {
					if got[name] != want[name] {
						t.Errorf("%s: %s is %q, but %q under systemd-run\n%s", backend, name, got[name], want[name], stderr)
					}
				}
				// A user's manager had no cpu controller before systemd 252.
				dropped := strings.Contains(c.flags, "CPUQuota") && strings.HasPrefix(got["cpu.max"], "max")
				if dropped != strings.Contains(stderr, "CPUQuota") || !dropped && stderr != "" {
					t.Errorf("%s: want a warning for just what is not honoured; cpu.max is %q, and stderr %q", backend, got["cpu.max"], stderr)
				}
			}
		})
	}
	rig.NothingLeft(t)
}

func TestUnitFlagsMatchSystemdRun(t *testing.T) {
	t.Cleanup(func() { rig.Systemctl(t, "stop", "rig.slice") })
	show := func(launcher ...string) string {
		out := rig.Must(t, append(launcher, rig.Manager(), "--scope", "--unit=rig-named", "--slice=rig-inner", "--description", "100% a test",
			"-E", "GREETING=two words", "--",
			"sh", "-c", "printenv GREETING; systemctl "+rig.Manager()+" show -p Id,Slice,Description,ControlGroup rig-named.scope")...)
		rig.Eventually(t, "the scope to go", func() bool {
			return rig.Systemctl(t, "show", "--value", "-p", "LoadState", "rig-named.scope") == "not-found"
		})
		return out
	}
	want := show("systemd-run")
	if !strings.Contains(want, "/rig.slice/rig-inner.slice/rig-named.scope") {
		t.Fatalf("systemd-run made no such scope:\n%s", want)
	}
	// With no backend forced: the tests' own delegated cgroup has no unit to name.
	if got := show("memcap"); got != want {
		t.Errorf("memcap gave\n%s\nbut systemd-run\n%s", got, want)
	}
}

// As a service, because systemd-run 247 ignores these flags for a scope.
func TestDirectoryFlagsMatchSystemdRun(t *testing.T) {
	for _, flag := range []string{"--working-directory=/usr", "-d"} {
		want := rig.Must(t, "systemd-run", rig.Manager(), "-Pq", flag, "pwd")
		if got := rig.Must(t, "memcap", rig.Manager(), "-Pq", flag, "pwd"); got != want {
			t.Errorf("%s: memcap ran in %q, but systemd-run in %q", flag, got, want)
		}
	}
}
