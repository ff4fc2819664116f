//go:build linux

package main

import (
	"strings"
	"testing"
)

func TestJudge(t *testing.T) {
	const (
		begin = "guest: bookworm, Linux 6.1, as user\n"
		pass  = "--- PASS: TestA (0.1s)\n"
		end   = "guest: exit 0\n"
	)
	for _, c := range []struct{ name, text, want string }{
		{"passed", begin + pass + end, ""},
		{"measured", begin + "BenchmarkA-2 10 5 ns/op\n" + end, ""},
		{"never booted", "", "did not finish"},
		{"cut short", begin + pass, "did not finish"},
		{"crashed", begin + pass + "guest: exit 2\n", "status 2"},
		{"failed", begin + pass + "--- FAIL: TestB (0.1s)\n" + end, "failed: TestB (0.1s) as user"},
		{"subtest skipped", begin + pass + "    --- SKIP: TestA/b (0.0s)\n" + end, "TestA/b"},
		{"empty", begin + "PASS\n" + end, "no test"},
	} {
		err := parseTranscript(c.text).judge(true)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}
