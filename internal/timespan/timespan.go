// Package timespan reads lengths of time as systemd.time(7) writes them: 30,
// 1.5s, 500ms, "1min 30s". Go's 1m30s is of that form too.
package timespan

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	day  = 24 * time.Hour
	year = 36525 * day / 100
	// longest leaves room to add a span to a clock without overflow.
	longest = 100 * year
)

// Parse reads a sum of numbers with units. A number alone is in seconds.
func Parse(s string) (time.Duration, error) {
	rest := strings.TrimSpace(s)
	if strings.HasPrefix(rest, "-") {
		return 0, fmt.Errorf("%.64q is negative; write a duration such as 30s or 5m", s)
	}
	var sum float64
	for {
		var number, name string
		number, rest = leading(rest, func(r rune) bool { return r == '.' || '0' <= r && r <= '9' })
		name, rest = leading(rest, func(r rune) bool { return r >= 'A' })
		n, err := strconv.ParseFloat(number, 64)
		unit := unitNamed(name)
		if err != nil || unit == 0 {
			return 0, fmt.Errorf("%.64q is not a duration; write one such as 500ms, 30s, 5m or 1h30m", s)
		}
		if sum += n * float64(unit); sum > float64(longest) {
			return 0, fmt.Errorf("%.64q is too long; give at most 100 years", s)
		}
		if rest == "" {
			break
		}
	}
	// Zero means "never" to some options, so nothing else may round to it.
	if 0 < sum && sum < 1 {
		return 1, nil
	}
	return time.Duration(math.Round(sum)), nil
}

func leading(s string, in func(rune) bool) (head, rest string) {
	rest = strings.TrimLeftFunc(s, in)
	return s[:len(s)-len(rest)], strings.TrimSpace(rest)
}

func unitNamed(name string) time.Duration {
	switch name {
	case "ns", "nsec":
		return time.Nanosecond
	case "us", "usec", "µs", "μs":
		return time.Microsecond
	case "ms", "msec":
		return time.Millisecond
	case "", "s", "sec", "second", "seconds":
		return time.Second
	case "m", "min", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	case "M", "month", "months":
		return year / 12
	case "y", "year", "years":
		return year
	}
	return 0
}
