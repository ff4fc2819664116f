//go:build linux

package main

import (
	"errors"
	"fmt"
	"strings"
)

// A transcript is what the job's output says of it.
type transcript struct {
	status          string // empty if the pass did not finish
	ran             int    // tests passed and benchmarks measured
	failed, skipped []string
}

func parseTranscript(text string) *transcript {
	var t transcript
	var user string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if status, ok := strings.CutPrefix(line, "guest: exit "); ok {
			t.status = status
		} else if strings.HasPrefix(line, "guest: ") {
			_, user, _ = strings.Cut(line, ", as ")
		} else if name, ok := strings.CutPrefix(line, "--- FAIL: "); ok {
			t.failed = append(t.failed, name+" as "+user)
		} else if _, name, ok := strings.Cut(line, "--- SKIP: "); ok {
			t.skipped = append(t.skipped, name+" as "+user)
		} else if strings.HasPrefix(line, "--- PASS: ") || strings.HasPrefix(line, "Benchmark") {
			t.ran++
		}
	}
	return &t
}

// judge passes only a job that ran to its end with nothing failed or skipped.
func (t *transcript) judge(wantTests bool) error {
	var problems []error
	if t.status == "" {
		problems = append(problems, errors.New("the job did not finish"))
	} else if t.status != "0" {
		problems = append(problems, fmt.Errorf("a pass exited with status %s", t.status))
	}
	for _, name := range t.failed {
		problems = append(problems, fmt.Errorf("failed: %s", name))
	}
	for _, name := range t.skipped {
		problems = append(problems, fmt.Errorf("skipped, which is a failure in a guest: %s", name))
	}
	if len(problems) == 0 && wantTests && t.ran == 0 {
		return errors.New("no test or benchmark matched")
	}
	return errors.Join(problems...)
}
