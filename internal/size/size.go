// Package size reads and prints amounts of memory.
//
// Sizes are binary whatever the spelling: 512M, 512m, 512MB, 512Mi, 512MiB and
// "512 M" are all 536870912 bytes. 1.5G and 25% are sizes too.
package size

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// Min is the smallest ceiling. Hardly any program starts in less.
const Min = 4 << 20

const (
	units     = "KMGTPE"
	maxLength = 64
	examples  = "write a size such as 512M, 1.5G or 25%"
)

// Total gives the amount that a percentage is taken of. It is called only for
// a percentage; if it is nil, percentages are refused.
type Total func() (int64, error)

// Parse reads a ceiling, which is at least [Min]. An error quotes the value
// and gives the cause and, after "; ", the fix.
func Parse(s string, total Total) (int64, error) {
	n, err := ParseAmount(s, total)
	if err != nil || n >= Min {
		return n, err
	}
	number, unit := split(strings.TrimSpace(s))
	switch {
	case strings.Trim(number, "0.") == "":
		return 0, fmt.Errorf("%q leaves no memory at all; %s", s, examples)
	case unit == "":
		for _, meant := range []string{number + "M", number + "G"} {
			if m, err := ParseAmount(meant, nil); err == nil && m >= Min && m < 1<<37 {
				return 0, fmt.Errorf("%q is %s bytes, under the minimum of 4M; did you mean %s?", s, number, meant)
			}
		}
		if n<<10 >= Min {
			return 0, fmt.Errorf("%q is %s bytes, under the minimum of 4M; did you mean %sK?", s, number, number)
		}
	case unit != "%":
		if shift, _ := unitShift(unit); shift > 0 && n<<10 >= Min {
			return 0, fmt.Errorf("%q is under the minimum of 4M; did you mean %s%c?", s, number, units[shift/10])
		}
	}
	return 0, fmt.Errorf("%q is %d bytes, under the minimum of 4M; give a larger size", s, n)
}

// ParseAmount is [Parse] without the minimum: it takes any size from zero up.
func ParseAmount(s string, total Total) (int64, error) {
	if len(s) > maxLength {
		return 0, fmt.Errorf("%q... is too long for a size; %s", s[:16], examples)
	}
	text := strings.TrimSpace(s)
	number, unit := split(text)
	whole, fraction, _ := strings.Cut(number, ".")
	shift, known := unitShift(unit)
	if whole+fraction == "" || strings.Contains(fraction, ".") || !known && unit != "%" {
		return 0, diagnose(s, text)
	}
	if unit != "%" {
		n, ok := scale(whole, fraction, 1<<shift)
		if !ok {
			return 0, fmt.Errorf("%q is too large; %s", s, examples)
		}
		return n, nil
	}

	if percent, _ := strconv.ParseFloat(number, 64); percent > 100 {
		return 0, fmt.Errorf("%q is more than all the memory; give a percentage up to 100%%", s)
	}
	if total == nil {
		return 0, fmt.Errorf("%q is a percentage, which has no meaning here; write a size such as 512M", s)
	}
	all, err := total()
	if err != nil {
		return 0, fmt.Errorf("%q is a share of an unknown total: %w; write a size such as 512M", s, err)
	}
	// Dividing by 100 is moving the point.
	whole = "00" + whole
	point := len(whole) - 2
	n, ok := scale(whole[:point], whole[point:]+fraction, uint64(all))
	if !ok {
		return all, nil
	}
	return n, nil
}

// split cuts text after its leading digits and points.
func split(text string) (number, unit string) {
	rest := strings.TrimLeft(text, "0123456789.")
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

func unitShift(unit string) (shift int, ok bool) {
	if unit == "" || unit == "B" || unit == "b" {
		return 0, true
	}
	i := strings.IndexByte(units, unit[0]&^0x20)
	switch strings.ToLower(unit[1:]) {
	case "", "b", "i", "ib":
		return 10 * (i + 1), i >= 0
	}
	return 0, false
}

// scale returns whole.fraction times factor, rounded down, with no rounding on
// the way: a float64 would lose the last bytes of a large size.
func scale(whole, fraction string, factor uint64) (int64, bool) {
	w, err := strconv.ParseUint("0"+whole, 10, 63)
	if err != nil {
		return 0, false
	}
	var part uint64
	for i := len(fraction) - 1; i >= 0; i-- {
		hi, lo := bits.Mul64(uint64(fraction[i]-'0'), factor)
		lo, carry := bits.Add64(lo, part, 0)
		part, _ = bits.Div64(hi+carry, lo, 10)
	}
	hi, lo := bits.Mul64(w, factor)
	if hi != 0 || lo > math.MaxInt64-part {
		return 0, false
	}
	return int64(lo + part), true
}

// diagnose explains a text that is no size, with its likely meaning.
func diagnose(s, text string) error {
	valid := func(t string) bool {
		if strings.ContainsAny(t, ",-") {
			return false
		}
		number, unit := split(t)
		_, known := unitShift(unit)
		return strings.Trim(number, ".") != "" && strings.Count(number, ".") < 2 && (known || unit == "%")
	}
	if text == "" {
		return fmt.Errorf("the size is empty; %s", examples)
	}
	if text[0] == '-' && valid(text[1:]) {
		return fmt.Errorf("%q is negative; %s", s, examples)
	}
	text = strings.Join(strings.Fields(text), "")
	if plain := strings.ReplaceAll(text, ",", ""); plain != text && valid(plain) {
		_, after, _ := strings.Cut(text, ",")
		digits, _ := split(after)
		pointed := strings.Replace(text, ",", ".", 1)
		switch {
		case !valid(pointed):
			return fmt.Errorf("%q has commas; did you mean %s?", s, plain)
		case len(digits) == 3:
			return fmt.Errorf("%q has a comma; did you mean %s or %s?", s, plain, pointed)
		}
		return fmt.Errorf("%q has a comma; did you mean %s?", s, pointed)
	}
	if valid(text) {
		return fmt.Errorf("%q has a stray space; did you mean %s?", s, text)
	}
	if number, unit := split(text); unit != "" && valid(number) {
		if i := strings.IndexByte(units[:4], unit[0]&^0x20); i >= 0 && !strings.ContainsAny(unit, "0123456789") {
			return fmt.Errorf("%q has an unknown unit; did you mean %s%c?", s, number, units[i])
		}
		return fmt.Errorf("%q has an unknown unit; use K, M, G, T or %%, as in 512M", s)
	}
	return fmt.Errorf("%q is not a size; %s", s, examples)
}

// Format prints n for people, in a form that [ParseAmount] reads: 512M, 1.5G,
// 1500M. A size that has no short exact form is rounded to two or three digits.
func Format(n int64) string {
	if n < 1<<10 {
		return strconv.FormatInt(n, 10) + "B"
	}
	i := (bits.Len64(uint64(n))-1)/10 - 1
	unit := int64(1) << (10 * (i + 1))
	// A limit typed as 1500M is shown as typed, not as a rounded 1.5G.
	if smaller := unit >> 10; i > 1 && n%(unit/2) != 0 && n%smaller == 0 && n/smaller < 10000 {
		return strconv.FormatInt(n/smaller, 10) + units[i-1:i]
	}
	value, decimals := float64(n)/float64(unit), 1
	if value >= 100 {
		decimals = 0
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', decimals, 64), ".0") + units[i:i+1]
}
