package classify

import (
	"bytes"
	"fmt"
	"go/build"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// writeChunks writes data in pieces of random sizes, tiny to large.
func writeChunks(w io.Writer, data []byte, r *rand.Rand) {
	largest := 1 << r.IntN(13)
	for len(data) > 0 {
		n := min(len(data), 1+r.IntN(largest))
		_, _ = w.Write(data[:n])
		data = data[n:]
	}
}

// mangle splices pieces of recordings and awkward bytes.
func mangle(corpus []sample, r *rand.Rand) []byte {
	awkward := []string{"\n", "\r", "\r\n", "\x1b[1;31m", "\x1b", "\x00", "\xff\xfe", "é", "世界", "*", "-",
		strings.Repeat("x", maxLine-9), strings.Repeat("y", maxDumpLine)}
	var data []byte
	for range 1 + r.IntN(6) {
		piece := corpus[r.IntN(len(corpus))].merged()
		if r.IntN(3) == 0 {
			piece = piece[:r.IntN(len(piece)+1)]
		}
		data = append(data, piece...)
		data = slices.Insert(data, r.IntN(len(data)+1), []byte(awkward[r.IntN(len(awkward))])...)
	}
	return data
}

func judgeStderr(s *Scanner) Finding {
	return Judge(Facts{ExitCode: 1, Backend: "rlimit", Limit: 64 << 20, Stderr: s})
}

func checkChunking(t *testing.T, data []byte, r *rand.Rand) {
	t.Helper()
	whole, pieces := scan(data), new(Scanner)
	writeChunks(pieces, data, r)
	if whole.matches != pieces.matches || !reflect.DeepEqual(judgeStderr(whole), judgeStderr(pieces)) {
		t.Fatalf("in one write %+v, in pieces %+v, from %q", whole.matches, pieces.matches, data)
	}
	if len(pieces.line) > maxLine {
		t.Fatalf("holds %d bytes", len(pieces.line))
	}
}

func TestVerdictIgnoresChunking(t *testing.T) {
	corpus, r := loadCorpus(t), rand.New(rand.NewPCG(1, 2))
	for _, s := range corpus {
		checkChunking(t, s.merged(), r)
	}
	for range 2000 {
		checkChunking(t, mangle(corpus, r), r)
	}
}

func FuzzScanner(f *testing.F) {
	for _, s := range loadCorpus(f) {
		f.Add(s.stderr[:min(len(s.stderr), 400)], uint64(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		checkChunking(t, data, rand.New(rand.NewPCG(seed, 0)))
		if f := judgeStderr(scan(data)); f.Confidence == Certain || len(f.Hint) > maxHint {
			t.Fatalf("%+v", f)
		}
	})
}

func TestVerdictSurvivesDecoration(t *testing.T) {
	replace := func(with string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte(with)) }
	}
	after := func(prefix string) func([]byte) []byte {
		return func(b []byte) []byte { return append([]byte(prefix), b...) }
	}
	corpus := loadCorpus(t)
	for name, decorate := range map[string]func([]byte) []byte{
		"CRLF":         replace("\r\n"),
		"colour":       replace("\x1b[0m\x1b[K\n\x1b[1;31m"),
		"no last end":  func(b []byte) []byte { return bytes.TrimRight(b, "\n") },
		"binary":       after(strings.Repeat("\x7fELF\x02\xff\x00", 500)),
		"progress":     after(strings.Repeat("12% done\r", 500)),
		"endless line": after(strings.Repeat("x", 100_000) + "\n"),
	} {
		for _, s := range corpus {
			want := Judge(s.facts())
			s.stdout, s.stderr = decorate(s.stdout), decorate(s.stderr)
			if got := Judge(s.facts()); got.Verdict != want.Verdict || got.Cause != want.Cause {
				t.Errorf("%s, %s: %s/%s, want %s/%s", s.name, name, got.Verdict, got.Cause, want.Verdict, want.Cause)
			}
		}
	}
}

func TestMessageAtTheEndOfAnEndlessLine(t *testing.T) {
	for _, filler := range []string{".", "x", "#", "\x00"} {
		for _, message := range []string{"sort: memory exhausted", "memory allocation of 64 bytes failed", "Out of memory!"} {
			if !scan(strings.Repeat(filler, 1<<20) + message + "\n").Found() {
				t.Errorf("missed %q after a run of %q", message, filler)
			}
		}
	}
}

func TestEachFailureIsOneIncident(t *testing.T) {
	for _, s := range loadCorpus(t) {
		// xmllint repeats its message, which no reader can tell from new failures.
		if s.Label == "none" || !scan(s.stderr).Found() || s.name == "unseen/xmllint" {
			continue
		}
		var session Scanner
		incidents := 0
		for line := range bytes.Lines(bytes.Repeat(s.stderr, 3)) {
			if _, _ = session.Write(line); session.Found() {
				incidents++
				session.Reset()
			}
		}
		if incidents != 3 {
			t.Errorf("%s: three failures made %d incidents", s.name, incidents)
		}
	}
}

func TestChainedTracebackIsOneIncident(t *testing.T) {
	s := scan("MemoryError\n")
	s.Reset()
	_, _ = io.WriteString(s, "\nDuring handling of the above exception, another exception occurred:\n\nMemoryError\n")
	if s.Found() {
		t.Error("the second traceback matched")
	}
	if _, _ = io.WriteString(s, "MemoryError\n"); !s.Found() {
		t.Error("the next failure did not match")
	}
}

func TestTriggers(t *testing.T) {
	if len(sharedPrefilter().candidates) > 256 {
		t.Fatal("more hashes than a byte can number")
	}
	for _, trigger := range triggers {
		text := strings.ToUpper(strings.Replace(trigger, "|", "", 1))
		for pad := range 80 {
			for _, end := range []int{0, 1, 50} {
				if sharedPrefilter().index([]byte(strings.Repeat(".", pad)+text+strings.Repeat(".", end))) < pad {
					t.Fatalf("%q not found at %d", trigger, pad)
				}
			}
		}
	}
	for _, p := range phrases {
		if !slices.ContainsFunc([]string{" %s\n", "not %s "}, func(context string) bool {
			return sharedPrefilter().index(fmt.Appendf(nil, context, p.text)) >= 0
		}) {
			t.Errorf("no trigger admits %q", p.text)
		}
	}
	for _, sig := range signatures {
		line := "\n" + strings.NewReplacer("*", "x", "%", "1").Replace(sig.pattern) + "\n"
		if sharedPrefilter().index([]byte(line)) < 0 {
			t.Errorf("no trigger admits %q", sig.pattern)
		}
	}
}

// logText is 1 MiB of log lines, every nth of them the given one.
func logText(nth int, special string) []byte {
	r := rand.New(rand.NewPCG(3, 4))
	words := strings.Fields("request completed failed to connect localhost pulled image container started directory " +
		"authentication error timeout retrying thread pool of the cache not found installed reconcile status update")
	var text []byte
	for i := 1; len(text) < 1<<20; i++ {
		text = fmt.Appendf(text, "2024-03-01T10:%02d:%02d.%06dZ INFO id=%x", r.IntN(60), r.IntN(60), r.IntN(1e6), r.Uint64())
		for range 8 {
			text = append(append(text, ' '), words[r.IntN(len(words))]...)
		}
		if i%nth == 0 {
			text = append(text, special...)
		}
		text = append(text, '\n')
	}
	return text
}

// benchmarkWrites also reports the speed by each write's best time, which holds
// steady on a machine that is busy with other work.
func benchmarkWrites(b *testing.B, w io.Writer, text []byte) {
	b.SetBytes(int64(len(text)))
	chunks := slices.Collect(slices.Chunk(text, 64<<10))
	best := slices.Repeat([]time.Duration{time.Hour}, len(chunks))
	for b.Loop() {
		for i, chunk := range chunks {
			start := time.Now()
			_, _ = w.Write(chunk)
			best[i] = min(best[i], time.Since(start))
		}
	}
	var total time.Duration
	for _, d := range best {
		total += d
	}
	b.ReportMetric(float64(len(text))/1e6/total.Seconds(), "best-MB/s")
}

func BenchmarkScanner(b *testing.B) {
	source, err := os.ReadFile(filepath.Join(build.Default.GOROOT, "src/net/http/h2_bundle.go"))
	if err != nil {
		b.Skip(err)
	}
	for _, c := range []struct {
		name string
		text []byte
	}{
		{"log", logText(1, "")},
		{"memory in 1 line of 7", logText(7, ` level=error msg="Reconciling" memory=412Mi`)},
		{"allocated in 1 line of 7", logText(7, " allocated=412Mi")},
		{"source code", source},
		{"memory in each line", logText(1, " memory=128Mi")},
		{"phrase in 1% of lines", logText(100, ": out of memory")},
		{"phrase in each line", logText(1, ": out of memory")},
		{"messages only", bytes.Repeat([]byte("indexer: cannot load part 12: out of memory\n"), 1<<12)},
		{"no line ends", make([]byte, 1<<20)},
	} {
		b.Run(c.name, func(b *testing.B) { benchmarkWrites(b, new(Scanner), c.text) })
	}
}
