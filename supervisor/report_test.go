package supervisor

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/memcap/memcap/classify"
)

// mustBeFull fails for a field that was added to the type but not to the test.
func mustBeFull(t *testing.T, v any) {
	t.Helper()
	for field, value := range reflect.ValueOf(v).Fields() {
		if field.IsExported() && value.IsZero() {
			t.Fatalf("give %s a value", field.Name)
		}
	}
}

func TestEventsAndReportsAreReadBack(t *testing.T) {
	victims := []classify.Process{{PID: 7, Name: "jq", Bytes: 5}}
	res := Result{
		ID: "a", Verdict: classify.OOM, Cause: classify.CausePool, Confidence: classify.Certain, ExitCode: 137, Signal: "SIGKILL",
		Backend: Cgroup, Enforced: true, Limit: 9, LimitSource: "b", Pool: "c", Peak: new(int64(8)), PeakSource: "cgroup",
		Wall: time.Second, CPU: new(time.Minute), Scanned: true, Victims: victims, Leftovers: 2,
		Evidence: []classify.Evidence{{Source: "d", Detail: "e"}}, Skipped: []Skipped{{Systemd, "f", "g"}},
		Warnings: []string{"h"}, Hint: "i", Error: "j", Stdout: "k", Stderr: "l", captured: true,
	}
	silent := res
	silent.Stdout, silent.Stderr, silent.captured = "", "", false
	event := Event{
		Kind: EventOOM, ID: "a", Time: time.Unix(5, 0).UTC(), PID: 7, Backend: Watch, Message: "m", Hint: "n",
		Cause: classify.CauseLimit, Confidence: classify.Likely, Victims: victims, Result: &silent,
	}
	for _, sent := range []any{res, event} {
		mustBeFull(t, sent)
		data, _ := json.Marshal(sent)
		got := reflect.New(reflect.TypeOf(sent))
		if err := json.Unmarshal(data, got.Interface()); err != nil || !reflect.DeepEqual(got.Elem().Interface(), sent) {
			t.Errorf("%s: got %+v, %v", data, got, err)
		}
	}
}

func TestUnknownStaysUnknownAndZeroZero(t *testing.T) {
	for _, sent := range []Result{{}, {Wall: time.Microsecond, CPU: new(time.Duration), captured: true}} {
		var got Result
		first, _ := json.Marshal(sent)
		err := json.Unmarshal(first, &got)
		if second, _ := json.Marshal(got); err != nil || string(first) != string(second) {
			t.Errorf("%s\nbecame %s, %v", first, second, err)
		}
	}
}
