//go:build linux && guest

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

const podFallbacksOnly = "unavailable unavailable working working"

func podWantFix(t *testing.T, d podDiagnosis, backend int, words string) {
	t.Helper()
	if b := d.Backends[backend]; !strings.Contains(b.Detail+b.Remedy, words) {
		t.Errorf("no %q in %+v", words, b)
	}
}

func TestDoctorInUnitsAsUser(t *testing.T) {
	doctor := []string{"memcap", "doctor", "--json"}
	t.Run("delegated", func(t *testing.T) {
		podDiagnose(t, rig.Exec(t, doctor...), "cgroup", "working working working working")
	})
	t.Run("alone in a delegated unit", func(t *testing.T) {
		podDiagnose(t, rig.Service(t, "Delegate=yes").Exec(t, doctor...), "cgroup", "working working working working")
	})
	t.Run("not delegated", func(t *testing.T) {
		d := podDiagnose(t, rig.Service(t).Exec(t, doctor...), "systemd", "unavailable working working working")
		podWantFix(t, d, 0, "Delegate=yes")
	})
	t.Run("limited", func(t *testing.T) {
		d := podDiagnose(t, rig.Service(t, "MemoryMax=128M").Exec(t, doctor...), "rlimit", podFallbacksOnly)
		podWantFix(t, d, 1, "Delegate=yes")
		if d.Limit == nil || *d.Limit != 128<<20 || d.Headroom == nil || *d.Headroom >= *d.Limit || !strings.Contains(fmt.Sprint(d.Warnings), "does not fit") {
			t.Errorf("want the unit's limit, its headroom and a warning: %+v", d)
		}
	})
	t.Run("too full to try", func(t *testing.T) {
		podDiagnose(t, rig.Service(t, "MemoryMax=32M").Exec(t, doctor...), "rlimit", "unavailable unavailable untested untested")
	})
	rig.NothingLeft(t)
}

func TestDoctorWithoutAManagerAsRoot(t *testing.T) {
	r := rig.Service(t).Exec(t, "sudo", "-u", "visitor", rig.Memcap(), "doctor", "--json")
	podWantFix(t, podDiagnose(t, r, "rlimit", podFallbacksOnly), 1, "enable-linger")
}

func TestDoctorInAContainerAsRoot(t *testing.T) {
	d := podDiagnose(t, podRun(t, "memcap", "doctor", "--json"), "rlimit", podFallbacksOnly)
	podWantFix(t, d, 0, "read-only")
	if d.Limit == nil || *d.Limit != 512<<20 {
		t.Errorf("want the container's limit: %+v", d)
	}
	podDiagnose(t, podRun(t, "memcap", "doctor", "--json", "--fallback", "fail"), "", podFallbacksOnly)
}
