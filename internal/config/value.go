package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcap/memcap/internal/size"
	"github.com/memcap/memcap/internal/spelling"
	"github.com/memcap/memcap/internal/timespan"
)

// Unlimited is the number of a value that lifts a limit.
const Unlimited = -1

// The bounds of an OutputSize, all of which is held in memory.
const (
	minOutput = 64
	maxOutput = 256 << 20
)

// Value is a setting that has been checked. Its text is in one spelling,
// whichever was given.
type Value struct {
	Setting
	// N is in bytes or nanoseconds, a descriptor, or 1 for true.
	N int64
	// Hard is the second half of an Rlimit, or zero.
	Hard int64
}

// Parse checks a setting against its option. An error begins with the source.
func Parse(s Setting) (Value, error) {
	o := Lookup(s.Name)
	if o == nil {
		nearest, _ := spelling.Nearest(s.Name, names())
		return Value{}, fmt.Errorf("%s: unknown setting %.64q; did you mean %s?", s.Source, s.Name, nearest)
	}
	v := Value{Setting: s}
	if err := v.parse(o); err != nil {
		if strings.Contains(s.Source, ":") { // a line of a file, which names no option
			return Value{}, fmt.Errorf("%s: %s: %w", s.Source, s.Name, err)
		}
		return Value{}, fmt.Errorf("%s: %w", s.Source, err)
	}
	return v, nil
}

func (v *Value) parse(o *Option) (err error) {
	given := v.Value
	word := strings.ToLower(strings.TrimSpace(given))
	switch o.Kind {
	case Text:
		if strings.ContainsRune(given, 0) {
			return fmt.Errorf("%.64q holds a NUL byte; remove it", given)
		}
	case Bool, OnOff:
		texts := [2]string{"false", "true"}
		if o.Kind == OnOff {
			texts = [2]string{"off", "on"}
		}
		var on bool
		if on, err = ParseBool(given); on {
			v.N = 1
		}
		v.Value = texts[v.N]
	case Choice:
		v.Value, err = Choose(given, o.Choices)
	case Ceiling:
		v.Value = "off"
		if word == "off" {
			break
		}
		if isUnlimited(word) || slices.Contains([]string{"0", "none", "no", "false"}, word) {
			return fmt.Errorf("%q is no ceiling; give a size such as 512M, or off to only measure", given)
		}
		v.N, err = size.Parse(given, Total)
		v.Value = exact(v.N)
	case Swap, Amount:
		switch {
		case o.Kind == Swap && isUnlimited(word):
			v.N = Unlimited
		case word == "0" || word == "off" || word == "none":
		case strings.Trim(word, "0123456789.") == "": // a small number alone is a forgotten unit
			v.N, err = size.Parse(given, Total)
		default:
			v.N, err = size.ParseAmount(given, Total)
		}
		v.Value = exact(v.N)
	case OutputSize:
		if v.N, err = size.ParseAmount(given, nil); err == nil && (v.N < minOutput || v.N > maxOutput) {
			return fmt.Errorf("%q is out of range; give from %d bytes to %s, and use --log to keep everything", given, minOutput, exact(maxOutput))
		}
		v.Value = exact(v.N)
	case Rlimit:
		return v.parseRlimit()
	case Deadline, Duration:
		if o.Kind == Deadline && (word == "off" || word == "none" || isUnlimited(word)) {
			word = "0"
		}
		// In lower case, since 5M is meant as minutes here, not systemd's months.
		var d time.Duration
		d, err = timespan.Parse(word)
		v.N, v.Value = int64(d), d.String()
		if o.Kind == Deadline && d == 0 {
			v.Value = "off"
		}
	case Descriptor:
		if v.Value = word; word == "" {
			break
		}
		if v.N, err = strconv.ParseInt(word, 10, 32); err != nil || v.N < 0 {
			return fmt.Errorf("%.64q is not a descriptor; give a number, such as 3", given)
		}
	}
	return err
}

func (v *Value) parseRlimit() (err error) {
	half := func(s string) (int64, error) {
		if word := strings.ToLower(strings.TrimSpace(s)); word == "off" || isUnlimited(word) {
			return Unlimited, nil
		}
		return size.Parse(s, Total)
	}
	given := v.Value
	soft, hard, both := strings.Cut(given, ":")
	if v.N, err = half(soft); err != nil {
		return err
	}
	if v.Value = exact(v.N); !both {
		return nil
	}
	if v.Hard, err = half(hard); err != nil {
		return err
	}
	if uint64(v.N) > uint64(v.Hard) {
		return fmt.Errorf("%q has a soft limit above its hard limit; put the smaller first", given)
	}
	v.Value += ":" + exact(v.Hard)
	return nil
}

// ParseBool reads the usual words for true and false.
func ParseBool(given string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(given)) {
	case "1", "true", "yes", "on":
		return true, nil
	case "0", "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("unknown value %.64q; use on or off (or true or false)", given)
}

// Choose returns the choice that given names, in any letter case.
func Choose(given string, choices []string) (string, error) {
	word := strings.ToLower(strings.TrimSpace(given))
	if slices.Contains(choices, word) {
		return word, nil
	}
	fix := "use " + spelling.List(choices)
	if nearest, likely := spelling.Nearest(word, choices); likely {
		fix += " (did you mean " + nearest + "?)"
	}
	return "", fmt.Errorf("unknown value %.64q; %s", given, fix)
}

func isUnlimited(word string) bool {
	return word == "unlimited" || word == "infinity" || word == "max"
}

// exact prints a size so that it reads back as the same number.
func exact(n int64) string {
	switch n {
	case Unlimited:
		return "unlimited"
	case 0:
		return "0"
	}
	text := size.Format(n)
	if back, _ := size.ParseAmount(text, nil); back != n {
		return strconv.FormatInt(n, 10) + "B"
	}
	return text
}
