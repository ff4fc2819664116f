package timespan

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for s, want := range map[string]time.Duration{
		"0": 0, "30": 30 * time.Second, "1.5": 1500 * time.Millisecond, ".5s": 500 * time.Millisecond,
		"1min 30s": 90 * time.Second, "1m30s": 90 * time.Second, " 2 h ": 2 * time.Hour, "1min 30": 90 * time.Second,
		"300ms20s 5day": 5*day + 20300*time.Millisecond, "10µs": 10 * time.Microsecond, "2weeks": 14 * day,
		"1M": 2629800 * time.Second, "1y": 31557600 * time.Second, "0.0000000001": 1,
	} {
		if got, err := Parse(s); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range []string{"", "s", "-1s", "1s-1s", "1,5s", "1:30", "1.2.3", "5 parsecs", "1e3", "NaN", "101y", strings.Repeat("9", 400)} {
		if got, err := Parse(s); err == nil {
			t.Errorf("Parse(%q) = %v, want an error", s, got)
		}
	}
}

func TestParseReadsGoDurations(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 10000 {
		want := time.Duration(r.Int64N(1 << r.IntN(48)))
		if got, err := Parse(want.String()); got != want || err != nil {
			t.Fatalf("Parse(%q) = %v, %v", want, got, err)
		}
	}
}
