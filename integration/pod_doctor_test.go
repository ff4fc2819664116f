//go:build linux

package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// podDiagnosis is what doctor --json documents.
type podDiagnosis struct {
	Schema   int
	Enforced bool
	Backend  string
	Backends []struct{ Backend, Health, Detail, Remedy string }
	Limit    *int64 `json:"enclosing_limit_bytes"`
	Headroom *int64 `json:"headroom_bytes"`
	RAM      *int64 `json:"ram_bytes"`
	Swap     *int64 `json:"swap_bytes"`
	Settings []struct{ Name, Value, Source string }
	Warnings []string
}

// podDiagnose checks the chosen backend, and the health of all four in order.
// Exit status and "enforced" must follow from those.
func podDiagnose(t *testing.T, r *rig.Result, backend, healths string) podDiagnosis {
	t.Helper()
	var d podDiagnosis
	if err := json.Unmarshal([]byte(r.Stdout), &d); err != nil {
		t.Fatalf("%v\n%s", err, r)
	}
	var got []string
	status := 1
	for _, b := range d.Backends {
		got = append(got, b.Health)
		if b.Detail == "" || b.Health == "unavailable" && b.Remedy == "" {
			t.Errorf("no cause or no fix: %+v", b)
		}
		if b.Backend == backend && b.Health == "working" {
			status = 0
		}
	}
	if d.Schema != 1 || d.Backend != backend || strings.Join(got, " ") != healths || d.Enforced != (status == 0) || r.Status != status {
		t.Fatalf("want %q, %q and status %d; got status %d and\n%s%s", backend, healths, status, r.Status, r.Stdout, r.Stderr)
	}
	return d
}

func TestDoctorProvesAForcedBackendAsUserOnBookworm(t *testing.T) {
	for backend, healths := range map[string]string{
		"rlimit": "untested untested working untested",
		"watch":  "untested untested untested working",
		"none":   "untested untested untested untested",
	} {
		t.Run(backend, func(t *testing.T) {
			// With no PATH, as in an image that holds nothing else.
			r := rig.Exec(t, "env", "PATH=/nonexistent", "TOOL_MEMORY_LIMIT_MB=300", rig.Memcap(), "doctor", "--json", "--backend", backend)
			d := podDiagnose(t, r, backend, healths)
			if !slices.Contains(d.Settings, struct{ Name, Value, Source string }{"memory", "300M", "TOOL_MEMORY_LIMIT_MB"}) {
				t.Errorf("the ceiling's source is not named: %+v", d.Settings)
			}
			if d.RAM == nil || d.Swap == nil || d.Warnings == nil {
				t.Errorf("a field is null:\n%s", r.Stdout)
			}
			rig.NothingLeft(t)
		})
	}
}

func TestDoctorTextOnHost(t *testing.T) {
	out := rig.Must(t, "env", "MEMCAP_LOG=a\x1b[2Jb", rig.Memcap(), "doctor", "--backend", "watch")
	for _, want := range []string{"Enforced: commands run on watch.", "stopped an allocation", "enclosing limit", `"a\x1b[2Jb"`, "MEMCAP_LOG"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func TestDoctorRefusesABadSettingOnHost(t *testing.T) {
	r := rig.Exec(t, "env", "MEMCAP_MEMORY=512", rig.Memcap(), "doctor", "--backend", "watch").WantStatus(t, 125)
	if !strings.Contains(r.Stderr, "MEMCAP_MEMORY") {
		t.Errorf("the source is not named\n%s", r)
	}
}
