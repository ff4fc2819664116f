//go:build linux && guest

package integration

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memcap/memcap/internal/rig"
)

// Any user can list units, and arguments carry secrets.
func TestScopeShowsNoArguments(t *testing.T) {
	r := rig.Run(t, "--backend", "systemd", "--", "env", "TOKEN=hunter2", "systemctl", rig.Manager(), "show", "memcap*.scope").Want(t, "ok")
	if !strings.Contains(r.Stdout, "\nDescription=") || strings.Contains(r.Stdout, "hunter2") {
		t.Errorf("want the scope's properties, free of the command's arguments\n%s", r.Stdout)
	}
}

// systemd removes an empty scope at once, and the kill counters with it.
func TestScopeNeverLosesItsCountersAsUserOnBookworm(t *testing.T) {
	call := rig.Call{Args: []string{"--backend", "systemd", "-m", "16M", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1"}}
	for range 200 / 2 {
		for _, p := range []*rig.Process{call.Start(t), call.Start(t)} {
			p.Wait(t).Want(t, "oom/limit/certain").WantStatus(t, 137)
		}
	}
	rig.NothingLeft(t)
}

func TestSwapIsClosedAsRoot(t *testing.T) {
	rig.Swap(t)
	rig.EachBackend(t, func(t *testing.T, backend string) {
		rig.Run(t, "--backend", backend, "-m", "64M", "--", "hog", "300", "60").Want(t, "oom/limit")
		if usesCgroup(backend) {
			rig.Run(t, "--backend", backend, "-m", "64M", "--swap", "128M", "--", "hog", "80").Want(t, "ok")
			rig.Run(t, "--backend", backend, "-m", "64M", "--swap", "16M", "--", "hog", "300", "60").Want(t, "oom/limit/certain")
		}
	})
}

// systemd stops a whole service for one OOM kill in it, unless it is delegated.
func TestPlainServiceOutlivesItsCommand(t *testing.T) {
	unit := rig.Service(t)
	const service = `"$@"
		grep '^oom_kill ' "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.events"
		systemctl $MANAGER is-active $UNIT`
	r := rig.Call{
		In: unit, Env: []string{"MANAGER=" + rig.Manager(), "UNIT=" + unit.Name},
		Via: []string{"sh", "-c", service, "-"}, Args: []string{"-m", "32M", "--", "hog", "100"},
	}.Run(t).Want(t, "oom/limit/certain").WantStatus(t, 0)
	if r.Stdout != "oom_kill 0\nactive\n" {
		t.Errorf("want the service active, with no kill counted in it\n%s", r)
	}
}

// On systemd the command is in another unit, which a stop does not reach.
func TestStoppingTheCallerEndsTheCommandAsUser(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		for name, line := range map[string]string{
			"by SIGTERM": "setsid sleep 600 & echo ready; wait",
			"by SIGKILL": `trap "" TERM; setsid sleep 600 & echo ready; wait`,
		} {
			t.Run(name, func(t *testing.T) {
				unit, caller := rig.Service(t, "TimeoutStopSec=1"), viaCaller
				if backend == "cgroup" {
					unit, caller = rig.Service(t, "TimeoutStopSec=1", "Delegate=yes"), viaAgent
				}
				p := rig.Start(t, unit.Command(t, append(caller, "memcap", "run", "--backend", backend, "-c", line)...))
				rig.Eventually(t, "the command to start", func() bool { return p.Stdout() == "ready\n" })
				rig.Systemctl(t, "stop", unit.Name)
				rig.NothingLeft(t)
			})
		}
	})
}

// Before Linux 5.14 there is no cgroup.kill to do it.
func TestCgroupIsEmptiedOfLeftovers(t *testing.T) {
	for _, backend := range []string{"cgroup", "systemd"} {
		t.Run(backend, func(t *testing.T) {
			rig.Run(t, "--backend", backend, "-c", `trap "" TERM; for i in 1 2 3; do (setsid sleep 600 &); done`).Want(t, "ok")
			rig.NothingLeft(t)
		})
	}
}

func TestManagerWithoutMemoryControllerAsRoot(t *testing.T) {
	const dropIns = "/run/systemd/system/user-1001.slice.d"
	restart := func() {
		rig.Systemctl(t, "stop", "user-1001.slice")
		rig.Systemctl(t, "daemon-reload")
	}
	rig.Must(t, "sh", "-c", `mkdir "$0" && printf '[Slice]\nDisableControllers=memory\n' >"$0/rig.conf"`, dropIns)
	t.Cleanup(func() {
		rig.Must(t, "rm", "-r", dropIns)
		restart()
	})
	restart()
	rig.Systemctl(t, "start", "user@1001.service")
	if have := rig.Must(t, "cat", "/sys/fs/cgroup/user.slice/user-1001.slice/user@1001.service/cgroup.controllers"); strings.Contains(have, "memory") {
		t.Fatalf("the manager still has %s", have)
	}

	call := rig.Call{In: rig.Service(t, "User=visitor"), Args: []string{"-m", "32M", "-c", "echo ran; hog 100 60"}}
	r := call.Run(t).WantBackend(t, "rlimit").Want(t, "oom/limit")
	wantSkipped(t, r, "systemd", "memory controller")
	if r.Stdout != "ran\n" {
		t.Errorf("want the command run once\n%s", r)
	}
	wantRefused(t, "systemd", rig.Call{In: rig.Service(t, "User=visitor")})
	rig.NothingLeft(t)
}

func TestDeadBusAsRoot(t *testing.T) {
	rig.Systemctl(t, "stop", "user@1001.service")
	for _, state := range []string{"silent", "stale"} {
		t.Run(state, func(t *testing.T) {
			dir := rig.Dir(t)
			var accepted atomic.Int32
			for _, socket := range []string{"bus", "systemd/private"} {
				listener := silentSocket(t, filepath.Join(dir, socket), &accepted)
				if state == "stale" {
					_ = listener.Close()
				}
			}
			rig.Must(t, "chown", "-R", "visitor", dir)

			start := time.Now()
			r := rig.Call{
				In:   rig.Service(t, "User=visitor"),
				Env:  []string{"XDG_RUNTIME_DIR=" + dir, "DBUS_SESSION_BUS_ADDRESS=unix:path=" + dir + "/bus"},
				Args: []string{"--", "echo", "ran"},
			}.Run(t).Want(t, "ok").WantBackend(t, "rlimit")
			wantSkipped(t, r, "systemd", "")
			// The promise is a second. This bound holds in a busy guest, and still
			// tells our deadline from D-Bus's own 25 s.
			if took := time.Since(start); r.Stdout != "ran\n" || took > 15*time.Second {
				t.Errorf("want the command run once, and soon; it took %s\n%s", took, r)
			}
			if state == "silent" && accepted.Load() == 0 {
				t.Errorf("memcap never tried the socket\n%s", r)
			}
			rig.NothingLeft(t)
		})
	}
}

// silentSocket accepts connections and never answers. Closed, it leaves its file.
func silentSocket(t *testing.T, path string, accepted *atomic.Int32) *net.UnixListener {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		t.Fatal(err)
	}
	listener.SetUnlinkOnClose(false)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			accepted.Add(1)
			defer func() { _ = conn.Close() }()
		}
	}()
	return listener
}
