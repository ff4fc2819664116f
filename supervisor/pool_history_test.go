package supervisor

import (
	"encoding/json"
	"testing"

	"github.com/memcap/memcap/classify"
)

func TestSummarizeHistory(t *testing.T) {
	mib := func(n int64) *int64 { return new(n << 20) }
	records := []PoolRecord{
		{Program: "never", Verdict: classify.NotStarted},
		{Program: "queued", Verdict: classify.Canceled},
		{Program: "ssl", Verdict: classify.OK, Backend: new(Rlimit), Peak: mib(6), PeakAddressSpace: mib(24)},
		{Program: "node", Verdict: classify.OOM, Cause: new(classify.CauseAddressSpace), Backend: new(Rlimit), Limit: mib(256)},
		{Program: "true", Verdict: classify.OK, Largest: new("other")},
		{Program: "bash", Verdict: classify.OK, Largest: new("true")},
		{Program: "python3", Verdict: classify.OOM, Cause: new(classify.CauseLimit), Limit: mib(256), Peak: mib(9)},
		{Program: "make", Verdict: classify.OOM, Cause: new(classify.CausePool), Limit: mib(4096), Peak: mib(64)},
	}
	for n := range int64(100) {
		records = append(records, PoolRecord{Program: "jq", Verdict: classify.OK, Peak: mib(100 - n)})
	}
	got, _ := json.Marshal(SummarizeHistory(records))
	want, _ := json.Marshal([]ProgramSummary{
		{Program: "jq", Runs: 100, P50: mib(50), P95: mib(95), Max: mib(100), Suggested: mib(128)},
		{Program: "make", Runs: 1, OOMs: 1, P50: mib(64), P95: mib(64), Max: mib(64), Suggested: mib(80), AtLeast: true},
		{Program: "node", Runs: 1, OOMs: 1, Suggested: mib(320), AtLeast: true},
		{Program: "python3", Runs: 1, OOMs: 1, P50: mib(9), P95: mib(9), Max: mib(9), Suggested: mib(320), AtLeast: true},
		{Program: "ssl", Runs: 1, P50: mib(6), P95: mib(6), Max: mib(6), Suggested: mib(32)},
		{Program: "true", Runs: 2},
	})
	if string(got) != string(want) {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}
