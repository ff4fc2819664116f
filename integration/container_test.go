//go:build linux && guest

package integration

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/memcap/memcap/internal/rig"
)

// viaContainer runs a command as process 1 of a crun container that has no
// systemd, and a cgroup namespace of its own that it may write to.
func viaContainer(t *testing.T) []string {
	t.Helper()
	spec := specs.Spec{
		Version: "1.0.0",
		Root:    &specs.Root{Path: t.TempDir()},
		Process: &specs.Process{Cwd: "/", Env: []string{"PATH=" + os.Getenv("PATH")}},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs"},
			{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"ro"}},
			{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: []string{"rw"}},
		},
		Linux: &specs.Linux{
			CgroupsPath: testsUnit(t) + "/container",
			Namespaces:  []specs.LinuxNamespace{{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.CgroupNamespace}},
		},
	}
	for _, dir := range []string{"/bin", "/etc", "/job", "/lib", "/lib64", "/tmp", "/usr"} {
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: dir, Type: "bind", Source: dir, Options: []string{"bind"}})
	}
	config, err := json.Marshal(spec)
	if err != nil {
		t.Fatal(err)
	}
	// The command is known only when it is run, so jq puts it in the spec.
	const start = `spec=$1; shift
		printf '%s\n' "$@" | jq -Rn --argjson spec "$spec" '$spec | .process.args = [inputs]' >"$0/config.json"
		exec crun run --bundle "$0" writable`
	return []string{"bash", "-c", start, t.TempDir(), string(config)}
}

func TestPicksCgroupInAContainerAsRoot(t *testing.T) {
	t.Run("alone", func(t *testing.T) {
		wantPicked(t, "cgroup", rig.Call{Via: viaContainer(t)})
	})
	t.Run("under memcap delegate", func(t *testing.T) {
		wantPicked(t, "cgroup", rig.Call{Via: append(viaContainer(t), viaAgent...)})
	})
}

// Container runtimes' seccomp profiles answer clone3 with ENOSYS.
func TestCgroupWithoutClone3(t *testing.T) {
	filtered := func() *rig.Unit {
		return rig.Service(t, "Delegate=yes", "SystemCallFilter=~clone3", "SystemCallErrorNumber=ENOSYS")
	}
	const probe = `
import ctypes, errno
print(open("/proc/self/cgroup").read())
ctypes.CDLL(None, use_errno=True).syscall(435, 0, 0)
print(errno.errorcode[ctypes.get_errno()])`
	r := rig.Call{In: filtered(), Args: []string{"--", "python3", "-S", "-c", probe}}.Run(t).Want(t, "ok").WantBackend(t, "cgroup")
	if !strings.Contains(r.Stdout, "ENOSYS") || !strings.HasSuffix(cgroupIn(r.Stdout), r.Report.ID) {
		t.Errorf("want the command in the run's cgroup, with clone3 refused\n%s", r)
	}
	wantPicked(t, "cgroup", rig.Call{In: filtered()})
}
