//go:build linux

package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/memcap/memcap/internal/rig"
	"github.com/memcap/memcap/supervisor"
)

var verdictSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	return jsonschema.NewCompiler().Compile("../docs/report.schema.json")
})

// verdictValidate holds a report against the schema, which must also describe
// each of its fields.
func verdictValidate(t *testing.T, report []byte) map[string]any {
	t.Helper()
	schema, err := verdictSchema()
	if err != nil {
		t.Fatal(err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(report))
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil || !utf8.Valid(report) {
		t.Fatalf("%v in %q", err, report)
	}
	fields := value.(map[string]any)
	for name := range fields {
		if schema.Properties[name] == nil {
			t.Errorf("the schema lacks %q", name)
		}
	}
	return fields
}

func TestVerdictReportsFitTheSchemaAsUserOnBookworm(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend string) {
		for want, args := range map[string][]string{
			"ok":          {"true"},
			"failed":      {"false"},
			"signaled":    {"-c", "kill -TERM $$"},
			"oom":         {"hog", "100", "5"},
			"timeout":     {"--timeout", "100ms", "sleep", "60"},
			"not_started": {"no-such-program"},
		} {
			verdictRun(t, backend, "32M", args...).Want(t, want)
		}
	})
	verdictRun(t, "none", "32M", "true").Want(t, "ok")
	verdictRun(t, "watch", "512", "true").Want(t, "not_started").WantStatus(t, 125)
}

func TestVerdictOfACanceledRunFitsTheSchemaOnHost(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := supervisor.Command("sleep", "60")
	cmd.Backend = supervisor.Watch
	if err := cmd.Start(ctx); err != nil {
		t.Fatal(err)
	}
	cancel()
	res, err := cmd.Wait()
	if err != nil {
		t.Fatal(err)
	}
	report, err := json.Marshal(res)
	if err != nil {
		t.Fatal(err)
	}
	if got := verdictValidate(t, report)["verdict"]; got != "canceled" {
		t.Errorf("verdict %v", got)
	}
}

func TestVerdictJSONHoldsAnyBytesOnHost(t *testing.T) {
	var every []byte
	for b := range 256 {
		every = append(every, byte(b))
	}
	file := verdictSource(t, "bytes", "start "+strings.Repeat(string(every)+"世\xe4\xb8\u2028", 1000)+" end")
	r := verdictRun(t, "rlimit", "64M", "--output", "json", "-c", "cat "+file+"; cat "+file+" >&2; exit 3").WantStatus(t, 3)
	report := verdictValidate(t, []byte(r.Stdout))
	size := 0
	for _, stream := range []string{"stdout", "stderr"} {
		text, _ := report[stream].(string)
		size += len(text)
		if !strings.HasPrefix(text, "start \x00\x01") || !strings.HasSuffix(text, " end") || !strings.Contains(text, " bytes cut]") {
			t.Errorf("%s lacks its head, tail or mark: %.80q", stream, text)
		}
	}
	if size > 32<<10 || size < 16<<10 {
		t.Errorf("%d bytes of output under the default of 32K", size)
	}
}

func TestVerdictOutputIsBoundedAndTheLogIsWholeOnHost(t *testing.T) {
	log := filepath.Join(rig.Dir(t), "log")
	r := verdictRun(t, "watch", "64M", "--output", "agent", "--max-output", "1K", "--log", log, "seq", "100000").Want(t, "ok")
	whole := rig.Must(t, "seq", "100000")
	head, rest, _ := strings.Cut(r.Stdout, "[memcap: ")
	cut, tail, _ := strings.Cut(rest, " bytes cut]\n")
	if len(r.Stdout) > 1<<10 || head == "" || tail == "" || !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) ||
		cut != strconv.Itoa(len(whole)-len(head)-len(tail)) {
		t.Errorf("want head, the size of the cut and tail in 1K\n%s", r)
	}
	if logged, err := os.ReadFile(log); err != nil || string(logged) != whole {
		t.Errorf("the log has %d bytes of %d: %v", len(logged), len(whole), err)
	}
}

func TestVerdictOfOutputCapturedElsewhereOnHost(t *testing.T) {
	refused := rig.Exec(t, "bash", "-c", "ulimit -v 32768; hog 100 2>&1")
	for _, c := range []struct {
		output string
		status int
		want   string
	}{
		{refused.Stdout, refused.Status, "oom"},
		{"", -9, "oom"},
		{"", 137, "oom"},
		{"", -15, "signaled"},
		{"Reason: OOMKilled\n", 1, "failed"},
	} {
		run := func(mode string) string {
			cmd := exec.Command(rig.Memcap(), "classify", "--exit-code", strconv.Itoa(c.status), "-m", "32M", "--output", mode)
			cmd.Stdin = strings.NewReader(c.output)
			return rig.Start(t, cmd).Wait(t).WantStatus(t, 0).Stdout
		}
		report, text := verdictValidate(t, []byte(run("json"))), run("agent")
		if report["verdict"] != c.want || report["confidence"] == "certain" ||
			strings.HasPrefix(text, "[OOM] ") != (c.want == "oom") || !strings.HasSuffix(text, c.output) {
			t.Errorf("%q, status %d: want %s, got %v and %q", c.output, c.status, c.want, report, text)
		}
	}
}
