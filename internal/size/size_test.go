package size

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func eightGiB() (int64, error) { return 8 << 30, nil }

func TestParse(t *testing.T) {
	for want, spellings := range map[int64][]string{
		512 << 20:     {"512M", "512m", "512MB", "512mb", "512Mi", "512MiB", "512 M", " 512M\n", "512\u00a0MiB", "536870912", "536870912B", "524288K", ".5G", "0.5g", "0512M", "512.M"},
		1536 << 20:    {"1.5G", "1.50 GiB"},
		2 << 30:       {"25%", "25 %", "25.0%"},
		1 << 30:       {"12.5%"},
		8 << 30:       {"100%"},
		1 << 40:       {"1T"},
		Min:           {"4M"},
		math.MaxInt64: {"9223372036854775807"},
	} {
		for _, s := range spellings {
			if got, err := Parse(s, eightGiB); got != want || err != nil {
				t.Errorf("Parse(%q) = %d, %v; want %d", s, got, err, want)
			}
		}
	}
}

func TestParseErrors(t *testing.T) {
	for s, want := range map[string]string{
		"512":                    "is 512 bytes, under the minimum of 4M; did you mean 512M?",
		"2":                      "did you mean 2G?",
		"1.5":                    "did you mean 1.5G?",
		"524288":                 "did you mean 524288K?",
		"512K":                   "did you mean 512M?",
		"2M":                     "did you mean 2G?",
		"4194303B":               "under the minimum",
		"0.001%":                 "under the minimum",
		"0":                      "no memory at all",
		"0G":                     "no memory at all",
		"0%":                     "no memory at all",
		"-1":                     "negative",
		"-512M":                  "negative",
		"1,5G":                   "did you mean 1.5G?",
		"1,024M":                 "did you mean 1024M or 1.024M?",
		"536,870,912":            "did you mean 536870912?",
		"1 024M":                 "did you mean 1024M?",
		"8E":                     "too large",
		"9223372036854775808":    "too large",
		"99999999999999999999G":  "too large",
		"101%":                   "up to 100%",
		"512megs":                "did you mean 512M?",
		"512X":                   "unknown unit",
		"1e9":                    "unknown unit",
		"1G512M":                 "unknown unit",
		"1.2.3G":                 "not a size",
		"lots":                   "not a size",
		"M":                      "not a size",
		".":                      "not a size",
		"":                       "empty",
		"\x1b[2J":                `"\x1b[2J"`,
		strings.Repeat("9", 999): "too long",
	} {
		if n, err := Parse(s, eightGiB); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.20q) = %d, %v; want an error with %q", s, n, err, want)
		}
	}
}

func TestPercentNeedsATotal(t *testing.T) {
	unknown := errors.New("no meminfo")
	if _, err := Parse("25%", func() (int64, error) { return 0, unknown }); !errors.Is(err, unknown) {
		t.Errorf("got %v, want the total's error", err)
	}
	if _, err := Parse("25%", nil); err == nil {
		t.Error("a percentage of nothing was accepted")
	}
}

func TestParseAmountHasNoMinimum(t *testing.T) {
	for s, want := range map[string]int64{"0": 0, "0%": 0, "100": 100, "32K": 32 << 10} {
		if got, err := ParseAmount(s, eightGiB); got != want || err != nil {
			t.Errorf("ParseAmount(%q) = %d, %v; want %d", s, got, err, want)
		}
	}
}

func TestFormat(t *testing.T) {
	for n, want := range map[int64]string{
		0: "0B", 1023: "1023B", 1024: "1K", 32 << 10: "32K", 512 << 20: "512M", 1536 << 20: "1.5G",
		1500 << 20: "1500M", 1 << 30: "1G", 261095425: "249M", 5<<20 + 300<<10: "5.3M",
		1500<<20 + 1: "1.5G", 24 << 30: "24G", 1 << 40: "1T",
	} {
		if got := Format(n); got != want {
			t.Errorf("Format(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestParseMatchesExactArithmetic(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		number := fmt.Sprintf("%d.%0*d", r.Int64N(1<<r.IntN(40)), r.IntN(20), r.Int64N(1<<r.IntN(62)))
		i := r.IntN(len(units))
		s := number + []string{"", " "}[r.IntN(2)] + units[i:i+1] + []string{"", "B", "i", "iB"}[r.IntN(4)]
		if r.IntN(2) == 0 {
			s = strings.ToLower(s)
		}
		exact, _ := new(big.Rat).SetString(number)
		exact.Mul(exact, big.NewRat(1<<(10*(i+1)), 1))
		want := new(big.Int).Quo(exact.Num(), exact.Denom())
		got, err := ParseAmount(s, nil)
		if want.IsInt64() != (err == nil) || err == nil && got != want.Int64() {
			t.Fatalf("ParseAmount(%q) = %d, %v; want %v", s, got, err, want)
		}
	}
}

func TestFormatReadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		checkReadsBack(t, r.Int64N(1<<r.IntN(63)))
	}
}

func checkReadsBack(t *testing.T, n int64) {
	t.Helper()
	got, err := ParseAmount(Format(n), nil)
	if err != nil || math.Abs(float64(got-n)) > float64(n)/20+1 {
		t.Fatalf("%d prints as %q, which reads as %d, %v", n, Format(n), got, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range []string{"512M", "1.5 GiB", "25%", "1,5G", "-1", "512", "8E", "3M", "."} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		n, err := Parse(s, eightGiB)
		switch {
		case err != nil:
			if msg := err.Error(); !strings.Contains(msg, "; ") || strings.ContainsAny(msg, "\x1b\n\r") {
				t.Fatalf("Parse(%q): want one line with a cause and a fix, got %q", s, msg)
			}
		case n < Min:
			t.Fatalf("Parse(%q) = %d, under the minimum", s, n)
		case n < 7<<60:
			checkReadsBack(t, n)
		}
	})
}
