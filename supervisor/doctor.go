package supervisor

import "context"

// Health says how a backend fared in [Cmd.Diagnose].
type Health string

// The states of a backend.
const (
	Working     Health = "working"     // it stopped an allocation
	Unavailable Health = "unavailable" // it can't be had here
	Broken      Health = "broken"      // it was set up, but the proof failed
	Untested    Health = "untested"    // it was not tried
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
// bytes, and nil if unknown.
type Diagnosis struct {
	// Backend is the one that the command would get, or empty if it would not
	// start. Enforced reports whether that backend proved to work.
	Backend  Backend
	Enforced bool
	// Checkups has one entry for each backend that can enforce, best first.
	Checkups []Checkup

	// EnclosingLimit is the smallest limit that the caller already lives under,
	// and nil if there is none. EnclosingCgroup is the cgroup that has it, and
	// Headroom what is left after the memory that can't be reclaimed.
	EnclosingLimit  *int64
	EnclosingCgroup string
	Headroom        *int64
	// RAM and Swap are the machine's.
	RAM, Swap *int64

	Warnings []string
}

// Diagnose finds out which backends work for c, without running c. Each runs a
// copy of the calling program, or of Helper, that tries to take 32 MiB under a
// ceiling of 16 MiB. If c forces a backend, no other is touched.
func (c *Cmd) Diagnose(ctx context.Context) *Diagnosis { return c.diagnose(ctx) }

func enforcingBackends() []Backend { return []Backend{Cgroup, Systemd, Rlimit, Watch} }
