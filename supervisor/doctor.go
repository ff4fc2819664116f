package supervisor

import "context"

// Health says how a backend fared in [Cmd.Diagnose].
type Health string

// The states of a backend.
const (
	HealthWorking     Health = "working"     // it stopped an allocation
	HealthUnavailable Health = "unavailable" // it can't be had here
	HealthBroken      Health = "broken"      // it was set up, but the proof failed
	HealthUntested    Health = "untested"    // it was not tried
)

// Checkup is what was found about one backend.
type Checkup struct {
	Backend Backend
	Health  Health
	// Detail is the proof, or else the cause. Remedy is the fix, if one is known.
	Detail string
	Remedy string
}

// Diagnosis says whether a ceiling would hold on this machine. Sizes are in
// bytes, and nil if unknown. It marshals to what memcap doctor --json prints.
type Diagnosis struct {
	// Backend is the one that the command would get, or empty if it would not
	// start. Enforced reports whether that backend proved to work.
	Backend  Backend
	Enforced bool
	// Backends has one entry for each backend that can enforce, best first.
	Backends []Checkup

	// EnclosingLimit is the smallest limit that the caller already lives under,
	// and nil if there is none. EnclosingCgroup is the cgroup that has it, and
	// Headroom what is left after the memory that can't be reclaimed.
	EnclosingLimit  *int64
	EnclosingCgroup string
	Headroom        *int64
	// RAM and Swap are the machine's.
	RAM, Swap *int64

	// Settings is left for the caller to fill from [Cmd.LoadSettings].
	Settings []Setting
	Warnings []string
}

// Diagnose finds out which backends work for c, without running c. Each runs a
// copy of the calling program, or of KeeperPath, that tries to take 32 MiB under a
// ceiling of 16 MiB. If c forces a backend, no other is touched.
func (c *Cmd) Diagnose(ctx context.Context) *Diagnosis { return c.diagnose(ctx) }

func enforcingBackends() []Backend { return []Backend{Cgroup, Systemd, Rlimit, Watch} }

// MarshalJSON returns the diagnosis, on one line.
func (d Diagnosis) MarshalJSON() ([]byte, error) {
	type checkup struct {
		Backend Backend `json:"backend"`
		Health  Health  `json:"health"`
		Detail  string  `json:"detail"`
		Remedy  *string `json:"remedy"`
	}
	type setting struct {
		Name   string  `json:"name"`
		Value  *string `json:"value"`
		Source string  `json:"source"`
	}
	out := struct {
		Schema   int       `json:"schema"`
		Enforced bool      `json:"enforced"`
		Backend  *string   `json:"backend"`
		Backends []checkup `json:"backends"`
		Limit    *int64    `json:"enclosing_limit_bytes"`
		Cgroup   *string   `json:"enclosing_cgroup"`
		Headroom *int64    `json:"headroom_bytes"`
		RAM      *int64    `json:"ram_bytes"`
		Swap     *int64    `json:"swap_bytes"`
		Settings []setting `json:"settings"`
		Warnings []string  `json:"warnings"`
	}{
		Schema: schema, Enforced: d.Enforced, Backend: orNull(string(d.Backend)),
		Limit: d.EnclosingLimit, Cgroup: orNull(d.EnclosingCgroup), Headroom: d.Headroom,
		RAM: d.RAM, Swap: d.Swap, Warnings: orEmpty(d.Warnings), Settings: []setting{},
	}
	for _, c := range d.Backends {
		out.Backends = append(out.Backends, checkup{c.Backend, c.Health, c.Detail, orNull(c.Remedy)})
	}
	for _, s := range d.Settings {
		out.Settings = append(out.Settings, setting{s.Name, orNull(s.Value), s.Source})
	}
	return marshal(out)
}
