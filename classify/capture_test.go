package classify

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func capture[T string | []byte](limit int, output T) *Capture {
	c := NewCapture(limit)
	_, _ = c.Write([]byte(output))
	return c
}

func excerptOf[T string | []byte](v Verdict, limit int, output T) string {
	out, _ := Excerpts(Finding{Verdict: v}, limit, capture(limit, output), nil)
	return out
}

func checkExcerpts(t *testing.T, stdout, stderr []byte, limit int, r *rand.Rand) {
	t.Helper()
	o, e := NewCapture(limit), NewCapture(limit)
	writeChunks(o, stdout, r)
	writeChunks(e, stderr, r)
	for _, f := range []Finding{{Verdict: OOM}, {Verdict: Failed}, {Verdict: OOM}} {
		out, err := Excerpts(f, limit, o, e)
		if len(out)+len(err) > limit || !utf8.ValidString(out) || !utf8.ValidString(err) {
			t.Fatalf("for a limit of %d: %q, %q", limit, out, err)
		}
		if wholeOut, wholeErr := Excerpts(f, limit, capture(limit, stdout), capture(limit, stderr)); out != wholeOut || err != wholeErr {
			t.Fatalf("in pieces %q, %q; in one write %q, %q", out, err, wholeOut, wholeErr)
		}
		if f.Verdict != OOM && len(stdout)+len(stderr) <= limit && utf8.Valid(stdout) && utf8.Valid(stderr) &&
			(out != string(stdout) || err != string(stderr)) {
			t.Fatalf("changed output that fits: %q, %q", out, err)
		}
	}
}

func TestExcerptsIgnoreChunking(t *testing.T) {
	corpus, r := loadCorpus(t), rand.New(rand.NewPCG(5, 6))
	for range 500 {
		checkExcerpts(t, mangle(corpus, r), mangle(corpus, r), r.IntN(1<<r.IntN(17)), r)
	}
}

func FuzzTrimmer(f *testing.F) {
	for _, s := range loadCorpus(f) {
		f.Add(s.stdout[:min(len(s.stdout), 600)], s.stderr[:min(len(s.stderr), 600)], uint16(500), uint64(0))
	}
	f.Fuzz(func(t *testing.T, stdout, stderr []byte, limit uint16, seed uint64) {
		checkExcerpts(t, stdout, stderr, int(limit), rand.New(rand.NewPCG(seed, 0)))
	})
}

func TestCutIsMarkedWithItsSize(t *testing.T) {
	text := string(logText(1, " 世界"))
	mark := regexp.MustCompile(`(?s)^(.+?)\n?\[memcap: (\d+) bytes cut\]\n(.+)$`)
	for _, limit := range []int{100, 1000, 32 << 10, len(text) - 1} {
		got := excerptOf(OK, limit, text)
		m := mark.FindStringSubmatch(got)
		if m == nil || !strings.HasPrefix(text, m[1]) || !strings.HasSuffix(text, m[3]) || len(got) < limit/2 {
			t.Fatalf("limit %d: %.200q", limit, got)
		}
		// The line end before the mark is the text's or, in mid-line, the mark's.
		cut, _ := strconv.Atoi(m[2])
		if text[len(m[1])] == '\n' {
			cut++
		}
		if want := len(text) - len(m[1]) - len(m[3]); cut != want {
			t.Errorf("limit %d: accounts for %d bytes of %d", limit, cut, want)
		}
	}
}

func TestShortStreamIsKeptBesideALongOne(t *testing.T) {
	short, long := capture(1000, "why\n"), capture(1000, strings.Repeat("x", 5000))
	if out, err := Excerpts(Finding{}, 1000, long, short); err != "why\n" || len(out) < 990 {
		t.Errorf("%d bytes and %q", len(out), err)
	}
	if out, err := Excerpts(Finding{}, 1000, short, long); out != "why\n" || len(err) < 990 {
		t.Errorf("%q and %d bytes", out, len(err))
	}
}

func TestCaptureIsBounded(t *testing.T) {
	for _, chunk := range []string{"x", "line\n", "goroutine 1 [running]:\n", "  File \"x\", line 1\n"} {
		c := NewCapture(1000)
		for range 50_000 {
			_, _ = c.Write([]byte(chunk))
		}
		if held := cap(c.whole.tail) + cap(c.trimmed.out.tail) + cap(c.trimmed.line) + cap(c.trimmed.last); held > 16<<10 {
			t.Errorf("holds %d bytes of %q", held, chunk)
		}
	}
}

func TestRecordedDumpsShrink(t *testing.T) {
	for _, s := range loadCorpus(t) {
		f := Judge(s.facts())
		if f.Verdict != OOM {
			continue
		}
		most := 32
		if s.name == "unseen/valgrind" {
			most = 64 // its dump goes, and its page of advice stays
		}
		got := excerptOf(OOM, 32<<10, "earlier output\n"+string(s.merged())+"later output\n")
		if !strings.HasPrefix(got, "earlier output\n") || !strings.HasSuffix(got, "later output\n") || strings.Count(got, "\n") > most {
			t.Errorf("%s: %d lines:\n%.3000s", s.name, strings.Count(got, "\n"), got)
		}
		s.stdout, s.stderr = []byte(excerptOf(OOM, 32<<10, s.stdout)), []byte(excerptOf(OOM, 32<<10, s.stderr))
		if after := Judge(s.facts()); after.Verdict != OOM {
			t.Errorf("%s: the explanation was cut:\n%s", s.name, s.merged())
		}
	}
}

func TestHugeDumpDoesNotPushOutputOut(t *testing.T) {
	useful := strings.Repeat("a useful line\n", 200)
	dump := []byte(useful + "fatal error: out of memory\n")
	for i := range 5000 {
		dump = fmt.Appendf(dump, "\ngoroutine %d gp=0xc000002380 m=nil [sleep]:\ntime.Sleep(0x34630b8a000)\n\t/src/time.go:363 +0x165\n"+
			"created by main.main in goroutine 1\n\t/src/main.go:9 +0x25\n", i)
	}
	rest, ok := strings.CutPrefix(excerptOf(OOM, 4096, dump), useful+"fatal error: out of memory\n")
	if !ok || strings.Count(rest, "\n") > 6 || !strings.Contains(rest, "of goroutine dump cut]") {
		t.Errorf("got %q", rest)
	}
	if got := excerptOf(Failed, 2*len(dump), dump); !bytes.Equal([]byte(got), dump) {
		t.Error("a dump was shrunk without an oom")
	}
}

func TestAgentText(t *testing.T) {
	for _, c := range []struct {
		f              Finding
		out, err, want string
	}{
		{Finding{}, "", "", ""},
		{Finding{}, "as it is", "", "as it is"},
		{Finding{Hint: "[OOM] x"}, "", "", "[OOM] x\n"},
		{Finding{Hint: "[OOM] x"}, "out", "err\n", "[OOM] x\nout\nerr\n"},
		{Finding{Warnings: []string{"w"}}, "", "err\n", "[memcap: w]\nerr\n"},
	} {
		if got := AgentText(c.f, c.out, c.err); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func BenchmarkCapture(b *testing.B) { benchmarkWrites(b, NewCapture(32<<10), logText(1, "")) }
