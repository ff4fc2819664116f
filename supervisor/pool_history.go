package supervisor

import (
	"maps"
	"slices"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/pool"
)

// PoolRecord is a run in a pool that has ended. Its fields mean what those of a
// [Result] do, and what is nil is unknown, or was not in force.
type PoolRecord struct {
	ID   string `json:"id"`
	Pool string `json:"pool"`
	// Program is the base name of the command's first word. No argument is stored.
	Program string `json:"program"`
	// Largest is the name of the largest process seen, up to any space in it.
	Largest *string          `json:"largest_process"`
	EndedAt time.Time        `json:"ended_at"`
	Verdict classify.Verdict `json:"verdict"`
	Cause   *classify.Cause  `json:"cause"`
	// Incident marks an OOM in a shell, which has a record for each under its ID.
	Incident bool   `json:"incident"`
	ExitCode *int   `json:"exit_code"`
	Limit    *int64 `json:"limit_bytes"`
	Peak     *int64 `json:"peak_bytes"`
	// PeakAddressSpace is the most in one process. It is set only where the
	// ceiling bounded that too: on Rlimit, with no Limits.AddressSpace.
	PeakAddressSpace *int64   `json:"peak_address_space_bytes"`
	Backend          *Backend `json:"backend"`
	WallMS           int64    `json:"wall_ms"`
	// WaitMS is the time spent in the queue.
	WaitMS int64 `json:"wait_ms"`
}

// PoolHistory returns the last ten to twenty thousand runs of the user's pools,
// oldest first, or those of them that were in the named pool or one inside it.
func PoolHistory(name string) ([]PoolRecord, error) {
	stored, err := pool.History(name)
	if err != nil {
		return nil, err
	}
	records := make([]PoolRecord, len(stored))
	for i, r := range stored {
		records[i] = PoolRecord{
			ID: r.ID, Pool: r.Pool, Program: r.Program, Largest: orNull(r.Largest), EndedAt: r.Time,
			Verdict: classify.Verdict(r.Verdict), Cause: orNull(classify.Cause(r.Cause)), Incident: r.Incident, ExitCode: r.ExitCode,
			Limit: orNull(r.Limit), Peak: r.Peak, WallMS: r.WallMS, WaitMS: r.WaitMS,
			PeakAddressSpace: orNull(r.AddressSpace), Backend: orNull(Backend(r.Backend)),
		}
	}
	return records, nil
}

// ProgramSummary sums up one program's runs. Sizes are nil if no peak is known.
type ProgramSummary struct {
	Program string `json:"program"`
	Runs    int    `json:"runs"`
	OOMs    int    `json:"ooms"`
	// P50, P95 and Max are of the known peaks, by nearest rank.
	P50 *int64 `json:"p50_bytes"`
	P95 *int64 `json:"p95_bytes"`
	Max *int64 `json:"max_bytes"`
	// Suggested is the limit that would have served every run: the most that one
	// needed, in memory or PeakAddressSpace, and a quarter more, rounded up to 16 MiB.
	Suggested *int64 `json:"suggested_limit_bytes"`
	// AtLeast makes Suggested a lower bound: some run was cut short for memory,
	// so how much it needed is not known.
	AtLeast bool `json:"suggested_at_least"`
}

// SummarizeHistory sums up the runs that started, sorted by program. A shell
// counts as its largest process.
func SummarizeHistory(records []PoolRecord) []ProgramSummary {
	byProgram := map[string][]PoolRecord{}
	for _, r := range records {
		if r.Verdict != classify.NotStarted && (r.Verdict != classify.Canceled || r.ExitCode != nil) {
			program := r.filedUnder()
			byProgram[program] = append(byProgram[program], r)
		}
	}
	summaries := make([]ProgramSummary, 0, len(byProgram))
	for _, program := range slices.Sorted(maps.Keys(byProgram)) {
		summaries = append(summaries, summarizeProgram(byProgram[program]))
	}
	return summaries
}

func summarizeProgram(records []PoolRecord) ProgramSummary {
	s := ProgramSummary{Program: records[0].filedUnder(), Runs: len(records)}
	var peaks []int64
	var needed int64
	for _, r := range records {
		if r.Peak != nil {
			peaks, needed = append(peaks, *r.Peak), max(needed, *r.Peak)
		}
		if r.PeakAddressSpace != nil {
			needed = max(needed, *r.PeakAddressSpace)
		}
		if r.Verdict != classify.OOM {
			continue
		}
		s.OOMs++
		s.AtLeast = true
		// A refused allocation leaves the peak far below the ceiling that it hit.
		if r.Limit != nil && r.hitCeiling() {
			needed = max(needed, *r.Limit)
		}
	}
	if slices.Sort(peaks); len(peaks) > 0 {
		rank := func(percent int) *int64 { return new(peaks[(len(peaks)*percent+99)/100-1]) }
		s.P50, s.P95, s.Max = rank(50), rank(95), rank(100)
	}
	const step = 16 << 20
	s.Suggested = orNull((needed + needed/4 + step - 1) / step * step)
	return s
}

func (r *PoolRecord) hitCeiling() bool {
	if r.Cause == nil {
		return false
	}
	if *r.Cause == classify.CauseAddressSpace {
		return r.Backend != nil && *r.Backend == Rlimit
	}
	return *r.Cause == classify.CauseLimit || *r.Cause == classify.CauseThrashing
}

func (r *PoolRecord) filedUnder() string {
	shells := []string{"ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "sh", "tcsh", "zsh"}
	if r.Largest != nil && slices.Contains(shells, r.Program) {
		return *r.Largest
	}
	return r.Program
}
