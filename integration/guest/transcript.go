//go:build linux

package main

import (
	"errors"
	"fmt"
	"strings"
)

// A transcript is what the job's output says of it.
type transcript struct {
	finished        bool
	statuses        []string // one for each pass
	ran             int      // tests passed and benchmarks measured
	failed, skipped []string
}

func parseTranscript(text string) *transcript {
	var t transcript
	var user string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "guest: finished" {
			t.finished = true
		} else if status, ok := strings.CutPrefix(line, "guest: exit "); ok {
			t.statuses = append(t.statuses, status)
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
	if !t.finished || len(t.statuses) == 0 {
		problems = append(problems, errors.New("the job did not finish"))
	}
	for _, status := range t.statuses {
		if status != "0" {
			problems = append(problems, fmt.Errorf("a pass exited with status %s", status))
		}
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
