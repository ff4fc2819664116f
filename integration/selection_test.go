//go:build linux && guest

package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// viaCaller is a shell that runs memcap as its child, and says that it lived.
var viaCaller = []string{"sh", "-c", `"$@"; status=$?; echo caller alive; exit $status`, "caller"}

// viaAgent is that shell, started the way the docs start an agent.
var viaAgent = append([]string{"memcap", "delegate", "--"}, viaCaller...)

// wantPicked runs a hog with no --backend, and checks that the kernel stopped
// it on the given backend, at no cost to its caller or to the machine.
func wantPicked(t *testing.T, backend string, call rig.Call) {
	t.Helper()
	call.Args = append(call.Args, "-m", "32M", "--", "python3", "-S", "-c", pythonHog)
	r := call.Run(t).WantBackend(t, backend).Want(t, "oom/limit/certain").WantStatus(t, 137)
	if slices.Contains(call.Via, "caller") && r.Stdout != "caller alive\n" {
		t.Errorf("the caller died\n%s", r)
	}
	if backend == "systemd" {
		wantSkipped(t, r, "cgroup", "Delegate=yes")
	}
	rig.NothingLeft(t)
}

// wantSkipped checks that the report says why backend was passed over.
func wantSkipped(t *testing.T, r *rig.Result, backend, mention string) {
	t.Helper()
	for _, s := range r.Report.Skipped {
		if s.Backend == backend && s.Reason != "" && strings.Contains(s.Reason+s.Remedy, mention) {
			return
		}
	}
	t.Errorf("want %s skipped, with a mention of %q\n%s", backend, mention, r)
}

// wantRefused checks that call, forced onto backend, never starts its command.
func wantRefused(t *testing.T, backend string, call rig.Call) {
	t.Helper()
	call.Args = []string{"--backend", backend, "--", "echo", "it ran"}
	r := call.Run(t).Want(t, "not_started").WantStatus(t, 125)
	if strings.Contains(r.Stdout, "it ran") || r.Stderr == "" {
		t.Errorf("want an error, and no command run\n%s", r)
	}
}

// testsUnit is the cgroup of the delegated service that the tests are a leaf of.
func testsUnit(t *testing.T) string {
	t.Helper()
	return filepath.Dir(cgroupIn(rig.Must(t, "cat", "/proc/self/cgroup")))
}

// cgroupIn returns the path in the text of a /proc/PID/cgroup.
func cgroupIn(text string) string {
	_, rest, _ := strings.Cut(text, "0::")
	path, _, _ := strings.Cut(rest, "\n")
	return path
}

func TestPicksCgroup(t *testing.T) {
	t.Run("alone in a delegated service", func(t *testing.T) {
		wantPicked(t, "cgroup", rig.Call{In: rig.Service(t, "Delegate=yes")})
	})
	t.Run("alone in a delegated scope", func(t *testing.T) {
		wantPicked(t, "cgroup", rig.Call{Via: []string{"systemd-run", rig.Manager(), "--quiet", "--collect", "--scope", "-p", "Delegate=yes"}})
	})
	t.Run("under memcap delegate", func(t *testing.T) {
		wantPicked(t, "cgroup", rig.Call{In: rig.Service(t, "Delegate=yes"), Via: viaAgent})
	})
	t.Run("from a leaf of a delegated service", func(t *testing.T) {
		wantPicked(t, "cgroup", rig.Call{Via: viaCaller})
	})
}

func TestManagerIsAskedOncePerUnitAsUser(t *testing.T) {
	const script = `export XDG_RUNTIME_DIR=$0 DBUS_SESSION_BUS_ADDRESS=; exec "$@"`
	cutOff := []string{"sh", "-c", script, rig.Dir(t)}
	wantPicked(t, "cgroup", rig.Call{In: rig.Service(t, "Delegate=yes"), Via: slices.Concat([]string{"memcap", "delegate", "--"}, cutOff)})
	wantRefused(t, "cgroup", rig.Call{In: rig.Service(t, "Delegate=yes"), Via: cutOff})
}

func TestPicksCgroupWithDelegateSubgroupOnTrixie(t *testing.T) {
	wantPicked(t, "cgroup", rig.Call{In: rig.Service(t, "Delegate=yes", "DelegateSubgroup=agent"), Via: viaCaller})
}

func TestCgroupParent(t *testing.T) {
	unit := "/sys/fs/cgroup" + testsUnit(t)
	parent := unit + "/named"
	rig.Must(t, "sh", "-c", `echo +memory >"$0/cgroup.subtree_control" && mkdir "$1"`, unit, parent)
	t.Cleanup(func() {
		if err := os.Remove(parent); err != nil {
			t.Errorf("the parent should be there, and empty: %v", err)
		}
	})
	wantPicked(t, "cgroup", rig.Call{Via: viaCaller, Args: []string{"--cgroup-parent", parent}})

	r := rig.Run(t, "--cgroup-parent", parent, "--", "cat", "/proc/self/cgroup").Want(t, "ok")
	if got := "/sys/fs/cgroup" + cgroupIn(r.Stdout); filepath.Dir(got) != parent {
		t.Errorf("the command ran in %s, want a child of %s", got, parent)
	}
}

func TestPicksSystemd(t *testing.T) {
	t.Run("alone in a plain service", func(t *testing.T) {
		wantPicked(t, "systemd", rig.Call{In: rig.Service(t)})
	})
	t.Run("with no XDG_RUNTIME_DIR", func(t *testing.T) {
		wantPicked(t, "systemd", rig.Call{In: rig.Service(t), Via: append([]string{"env", "-i", "PATH=/usr/bin:/bin"}, viaCaller...)})
	})
}

func TestPicksForOtherAccountsAsRoot(t *testing.T) {
	for _, user := range []string{"agent", "visitor"} {
		t.Run("login session of "+user, func(t *testing.T) {
			inSession := []string{"sh", "-c", `grep -q '/session-.*scope$' /proc/self/cgroup && exec "$@"`, "-"}
			wantPicked(t, "systemd", rig.Call{In: rig.Login(t, user), Via: append(inSession, viaCaller...)})
		})
	}
	t.Run("system service of a lingering user", func(t *testing.T) {
		wantPicked(t, "systemd", rig.Call{In: rig.Service(t, "User=agent"), Via: viaCaller})
	})
	t.Run("delegated system service of a user", func(t *testing.T) {
		wantPicked(t, "cgroup", rig.Call{In: rig.Service(t, "User=visitor", "Delegate=yes"), Via: viaAgent})
	})
	t.Run("user with no manager", func(t *testing.T) {
		rig.Systemctl(t, "stop", "user@1001.service")
		call := rig.Call{In: rig.Service(t, "User=visitor"), Args: []string{"-m", "32M", "--", "hog", "100", "60"}}
		r := call.Run(t).WantBackend(t, "rlimit").Want(t, "oom/limit")
		wantSkipped(t, r, "cgroup", "Delegate=yes")
		wantSkipped(t, r, "systemd", "linger")
	})
}

// A scope would take the command out of its caller's limit.
func TestNeverLeavesALimitedUnit(t *testing.T) {
	for _, property := range []string{"MemoryMax=256M", "MemoryHigh=256M"} {
		t.Run(property, func(t *testing.T) {
			unit := rig.Service(t, property)
			r := rig.Call{In: unit, Args: []string{"-m", "1G", "--", "cat", "/proc/self/cgroup"}}.Run(t)
			r.Want(t, "ok").WantBackend(t, "rlimit")
			wantSkipped(t, r, "systemd", "Delegate=yes")
			if filepath.Base(cgroupIn(r.Stdout)) != unit.Name {
				t.Errorf("the command left %s\n%s", unit.Name, r)
			}
		})
	}
	t.Run("forced", func(t *testing.T) {
		call := rig.Call{In: rig.Service(t, "MemoryMax=64M"), Args: []string{"--backend", "systemd", "-m", "1G", "--", "hog", "200"}}
		r := call.Run(t).Want(t, "oom")
		if limit := r.Report.LimitBytes; limit == nil || *limit != 64<<20 || len(r.Report.Warnings) == 0 {
			t.Errorf("want the limit clamped to 64M, with a warning\n%s", r)
		}
	})
}

func TestSharedDelegatedCgroupIsLeftAlone(t *testing.T) {
	const crowd = `sleep 600 &
		"$@"; status=$?
		cat /proc/$$/cgroup /proc/$!/cgroup
		unit=/sys/fs/cgroup$(cut -d: -f3 /proc/$$/cgroup)
		find "$unit" -mindepth 1 -type d; grep . "$unit/cgroup.subtree_control"
		kill $!; exit $status`
	unit := rig.Service(t, "Delegate=yes")
	call := rig.Call{In: unit, Via: []string{"sh", "-c", crowd, "-"}, Args: []string{"-m", "32M", "--", "hog", "100"}}
	r := call.Run(t).WantBackend(t, "systemd").Want(t, "oom/limit/certain")
	if strings.Count(r.Stdout, "\n") != 2 || strings.Count(r.Stdout, "/"+unit.Name+"\n") != 2 {
		t.Errorf("want both processes where they were, in a cgroup with no children or controllers\n%s", r)
	}
	call.In = rig.Service(t, "Delegate=yes")
	wantRefused(t, "cgroup", call)
	rig.NothingLeft(t)
}
