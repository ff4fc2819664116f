package classify

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// A sample is one recording of testdata/record.py.
type sample struct {
	name             string
	Run              string
	Version          string
	Label            Cause // "none" for a look-alike
	ExitCode         int   `json:"exit_code"`
	Limit            int64
	Peak             int64
	PeakAddressSpace int64 `json:"peak_address_space"`
	stdout, stderr   []byte
}

func loadCorpus(t testing.TB) []sample {
	t.Helper()
	paths, err := filepath.Glob("testdata/corpus/*/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no corpus: %v", err)
	}
	var corpus []sample
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		s := sample{
			name:   filepath.Base(filepath.Dir(path)) + "/" + strings.TrimSuffix(filepath.Base(path), ".txtar"),
			stdout: archive.Files[0].Data,
			stderr: archive.Files[1].Data,
		}
		if err := json.Unmarshal(archive.Comment, &s); err != nil || s.Version == "" {
			t.Fatalf("%s: bad header: %v", path, err)
		}
		corpus = append(corpus, s)
	}
	return corpus
}

func scan[T string | []byte](output T) *Scanner {
	var s Scanner
	_, _ = s.Write([]byte(output))
	return &s
}

func (s sample) merged() []byte { return slices.Concat(s.stdout, s.stderr) }

// facts are what a run on the rlimit backend knows.
func (s sample) facts() Facts {
	return Facts{
		Command: []string{"bash", "-c", s.Run}, ExitCode: s.ExitCode, Backend: "rlimit", Limit: s.Limit,
		Peak: s.Peak, PeakAddressSpace: s.PeakAddressSpace, SharedKills: new(int64),
		Stdout: scan(s.stdout), Stderr: scan(s.stderr),
	}
}

// capturedFacts are what is known of output that was captured elsewhere.
func (s sample) capturedFacts() Facts {
	output := scan(s.merged())
	return Facts{ExitCode: s.ExitCode, Backend: "rlimit", Limit: s.Limit, Stdout: output, Stderr: output}
}

// fiveSubstrings is HolmesGPT's rule.
func (s sample) fiveSubstrings() bool {
	return s.ExitCode == 137 || s.ExitCode == -9 || s.ExitCode != 0 && slices.ContainsFunc(
		[]string{"Killed", "MemoryError", "Cannot allocate memory", "bad_alloc", "out of memory"},
		func(word string) bool { return bytes.Contains(s.merged(), []byte(word)) })
}

type score struct{ caught, missed, falseAlarms int }

func (s *score) add(isOOM, saidOOM bool) {
	switch {
	case isOOM && saidOOM:
		s.caught++
	case isOOM:
		s.missed++
	case saidOOM:
		s.falseAlarms++
	}
}

func (s score) recall() float64    { return 100 * float64(s.caught) / float64(s.caught+s.missed) }
func (s score) precision() float64 { return 100 * float64(s.caught) / float64(s.caught+s.falseAlarms) }

func TestCorpus(t *testing.T) {
	var live, merged, captured, substrings score
	var lookalikes, silent, wrongCause int
	for _, s := range loadCorpus(t) {
		isOOM, f := s.Label != "none", Judge(s.facts())
		if !isOOM {
			lookalikes++
		} else if len(s.merged()) == 0 {
			silent++
			if s.ExitCode == -sigSEGV && f.Verdict != OOM && len(f.Warnings) == 0 {
				t.Errorf("%s: a silent crash got neither oom nor a warning", s.name)
			}
			continue
		}
		said, saidCaptured := f.Verdict == OOM, Judge(s.capturedFacts()).Verdict == OOM
		live.add(isOOM, said)
		captured.add(isOOM, saidCaptured)
		substrings.add(isOOM, s.fiveSubstrings())
		switch {
		case said && !isOOM:
			t.Errorf("%s: false oom from %v", s.name, f.Evidence)
		case said && f.Confidence != Likely:
			t.Errorf("%s: text gave confidence %s", s.name, f.Confidence)
		case said && f.Cause != s.Label:
			wrongCause++
			t.Logf("%s: cause %s, want %s", s.name, f.Cause, s.Label)
		case isOOM && (!said || !saidCaptured) && s.fiveSubstrings():
			t.Errorf("%s: missed, and the five substrings catch it", s.name)
		case said != isOOM:
			t.Logf("%s: missed", s.name)
		}
		// Most harnesses give a command one pipe for both outputs.
		onePipe := s.facts()
		onePipe.Stderr = scan(s.merged())
		onePipe.Stdout = onePipe.Stderr
		merged.add(isOOM, Judge(onePipe).Verdict == OOM)
		if said != (Judge(onePipe).Verdict == OOM) {
			t.Logf("%s: oom is %v on one pipe", s.name, !said)
		}
		if said != saidCaptured {
			t.Logf("%s: oom is %v from merged text alone", s.name, saidCaptured)
		}
	}
	failures := live.caught + live.missed
	t.Logf("%d failures with output, %d without, %d look-alikes; %d wrong causes", failures, silent, lookalikes, wrongCause)
	for _, row := range []struct {
		rule string
		score
	}{{"memcap run", live}, {"on one pipe", merged}, {"memcap classify", captured}, {"five substrings", substrings}} {
		t.Logf("%-16s recall %5.1f%% (%d), precision %5.1f%% (%d false)",
			row.rule, row.recall(), row.caught, row.precision(), row.falseAlarms)
	}
	if merged.recall() < 98 || merged.precision() < 98 {
		t.Error("want recall and precision of 98% on one pipe")
	}
	if live.recall() < 98 || wrongCause*20 > failures || failures < 90 || lookalikes < 40 {
		t.Error("want recall of 98%, the right cause for 95%, and 90 failures and 40 look-alikes to measure on")
	}
}
