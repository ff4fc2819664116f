//go:build linux && !guest

package integration

import (
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// verdictGoHog is built apart, on the host: what the test binary maps before
// main depends on cgo and the race detector.
const verdictGoHog = `package main

import ("bytes"; "os"; "time")

func main() {
	if len(os.Args) > 1 {
		return
	}
	os.Stdout.WriteString("useful output\n")
	for i := 0; i < 5000; i++ {
		go time.Sleep(time.Hour)
	}
	var kept [][]byte
	for len(kept) < 256 {
		kept = append(kept, bytes.Repeat([]byte{1}, 1<<20))
	}
}`

func TestVerdictOfGoUnderRlimitAsUser(t *testing.T) {
	source := verdictSource(t, "parked.go", verdictGoHog)
	program := strings.TrimSuffix(source, ".go")
	rig.Must(t, "go", "build", "-o", program, source)

	verdictWantAddressSpace(t, verdictRun(t, "rlimit", "300M", program, "idle"))

	r := verdictRun(t, "rlimit", "800M", "--output", "agent", program)
	verdictHintHas(t, r.Want(t, "oom/limit/likely"), "narrower", "--fallback watch")
	if !strings.HasPrefix(r.Stdout, "[OOM] ") || strings.Count(r.Stdout, "\n") >= 25 {
		t.Errorf("want the hint first and under 25 lines\n%s", r)
	}
	for _, kept := range []string{"useful output\n", "fatal error: ", "of goroutine dump cut]"} {
		if !strings.Contains(r.Stdout, kept) {
			t.Errorf("%q is missing\n%s", kept, r)
		}
	}
}
