package pool

import "time"

const canceled, notStarted = "canceled", "not_started"

// verdicts orders the ledger's counters. New ones go at the end.
var verdicts = [...]string{"ok", "failed", "signaled", "oom", "timeout", canceled, notStarted}

// Record is one line of the history, as stored.
type Record struct {
	Format       int       `json:"format"`
	Time         time.Time `json:"time"`
	ID           string    `json:"id"`
	Pool         string    `json:"pool"`
	Program      string    `json:"program"`
	Largest      string    `json:"largest_process,omitempty"`
	Verdict      string    `json:"verdict"`
	Cause        string    `json:"cause,omitempty"`
	Incident     bool      `json:"incident,omitempty"`
	ExitCode     *int      `json:"exit_code,omitempty"`
	Limit        int64     `json:"limit_bytes,omitempty"`
	Peak         *int64    `json:"peak_bytes,omitempty"`
	AddressSpace int64     `json:"peak_address_space_bytes,omitempty"`
	Backend      string    `json:"backend,omitempty"`
	WallMS       int64     `json:"wall_ms"`
	WaitMS       int64     `json:"wait_ms,omitempty"`
}
