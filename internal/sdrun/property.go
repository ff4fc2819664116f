package sdrun

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/size"
	"github.com/memcap/memcap/internal/spelling"
	"github.com/memcap/memcap/internal/timespan"
)

// Properties lists the properties that -p takes.
var Properties = []string{
	"MemoryMax", "MemoryHigh", "MemorySwapMax", "TasksMax", "CPUQuota", "CPUWeight", "OOMPolicy", "RuntimeMaxSec", "LimitAS",
}

func (r *Request) addProperty(assignment string) error {
	name, value, assigned := strings.Cut(assignment, "=")
	if !assigned {
		return fmt.Errorf("-p %.64q is no assignment; write NAME=VALUE, as in -p MemoryMax=512M", assignment)
	}
	if !slices.Contains(Properties, name) {
		fix := "memcap takes " + spelling.List(Properties)
		if nearest, likely := spelling.Nearest(name, Properties); likely {
			fix += " (did you mean " + nearest + "?)"
		}
		return fmt.Errorf("-p %.64q is not supported; %s, and systemd-run takes the rest", name, fix)
	}
	if err := r.setProperty(name, strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("-p %s: %w", name, err)
	}
	return nil
}

func (r *Request) setProperty(name, value string) (err error) {
	limits, source := &r.Cmd.Limits, "-p "+name
	// To systemd an empty value resets a property, which lifts its limit.
	lifted := value == "" || value == "infinity"
	switch name {
	case "MemoryMax":
		text := "off"
		if !lifted {
			text, err = ceiling(value)
		}
		r.set("memory", text, source)
	case "MemorySwapMax":
		text := "unlimited"
		if !lifted {
			var n int64
			n, err = parseBytes(value)
			text = inBytes(n)
		}
		r.set("swap", text, source)
	case "MemoryHigh":
		if limits.MemoryHigh = 0; !lifted {
			limits.MemoryHigh, err = parseBytes(value)
			err = cmp.Or(err, notZero(limits.MemoryHigh, value))
		}
	case "TasksMax":
		if limits.Tasks = 0; !lifted {
			limits.Tasks, err = parseTasks(value)
		}
	case "CPUQuota":
		if limits.CPUQuota = 0; value != "" {
			share, ok := parseShare(value)
			if !ok || share == 0 {
				return fmt.Errorf("%.64q is not a percentage above zero; write 50%% for half a CPU, or 200%% for two", value)
			}
			limits.CPUQuota = time.Duration(share) * (time.Second / whole)
		}
	case "CPUWeight":
		if r.idle = value == "idle"; r.idle {
			value = "1"
		}
		if limits.CPUWeight = 0; value != "" {
			if limits.CPUWeight, err = strconv.ParseInt(value, 0, 64); err != nil || limits.CPUWeight < 1 || limits.CPUWeight > 10000 {
				return fmt.Errorf("%.64q is not a weight; give a number from 1 to 10000, where 100 is usual", value)
			}
		}
	case "OOMPolicy":
		policies := []string{"continue", "stop", "kill"}
		if value, err = config.Choose(value, policies); err == nil {
			r.set("on-oom", []string{"process", "stop", "tree"}[slices.Index(policies, value)], source)
		}
	case "RuntimeMaxSec":
		var d time.Duration
		if value != "infinity" {
			d, err = timespan.Parse(value)
			err = cmp.Or(err, notZero(int64(d), value))
		}
		r.set("timeout", d.String(), source)
	case "LimitAS":
		halves := strings.SplitN(value, ":", 2)
		for i, half := range halves {
			if half != "infinity" && err == nil {
				halves[i], err = ceiling(half)
			}
		}
		r.set("address-space", strings.Join(halves, ":"), source)
	}
	return err
}

func notZero(n int64, value string) error {
	if n == 0 {
		return fmt.Errorf("%.64q allows nothing at all; give more, or infinity", value)
	}
	return nil
}

func inBytes(n int64) string { return strconv.FormatInt(n, 10) + "B" }

// ceiling turns a size into memcap's grammar, and holds it to the minimum.
func ceiling(value string) (string, error) {
	n, err := parseBytes(value)
	if err == nil && n < size.Min {
		_, err = size.Parse(value, config.Total)
		err = cmp.Or(err, fmt.Errorf("%q is under the minimum of 4M; give a larger size", value))
	}
	return inBytes(n), err
}

// parseBytes reads a share of memory, or a sum of sizes such as "1G 512M".
// It also takes the spellings of memcap's own flags, which systemd refuses.
func parseBytes(value string) (int64, error) {
	if share, ok := parseShare(value); ok && share <= whole {
		total, err := config.Total()
		page := int64(os.Getpagesize())
		return scale(total/page, share) * page, err
	}
	sum, err := size.ParseAmount(value, config.Total)
	if err == nil {
		return sum, nil
	}
	// As in systemd, each term's unit must be smaller than the one before.
	units := "EPTGMKB"
	for rest := strings.TrimPrefix(value, "+"); ; {
		end := strings.IndexAny(rest, "EPTGMKB") + 1
		if end == 0 {
			end = len(rest)
		} else if i := strings.IndexByte(units, rest[end-1]); i >= 0 {
			units = units[i+1:]
		} else {
			return 0, err
		}
		n, termErr := size.ParseAmount(rest[:end], nil)
		if termErr != nil || n > math.MaxInt64-sum {
			return 0, err
		}
		if sum, rest = sum+n, rest[end:]; rest == "" {
			return sum, nil
		}
	}
}

// whole is 100% as parseShare returns it.
const whole = 10000

// parseShare reads 12.5%, 125‰ or 1250‱ as parts in ten thousand.
func parseShare(value string) (int64, bool) {
	for places, sign := range []string{"‱", "‰", "%"} {
		if number, ok := strings.CutSuffix(value, sign); ok {
			units, fraction, _ := strings.Cut(number, ".")
			if units == "" || len(fraction) > places {
				return 0, false
			}
			n, err := strconv.ParseUint(units+fraction+strings.Repeat("0", places-len(fraction)), 10, 31)
			return int64(n), err == nil
		}
	}
	return 0, false
}

// scale rounds as systemd does, which sends a share as a fraction of 2³²-1, so
// that both arrive at the same page.
func scale(total, share int64) int64 {
	fraction := (uint64(share)*math.MaxUint32 + whole/2) / whole
	high, low := uint64(total)/math.MaxUint32, uint64(total)%math.MaxUint32
	return int64(high*fraction + low*fraction/math.MaxUint32)
}

func parseTasks(value string) (int64, error) {
	if share, ok := parseShare(value); ok && share > 0 && share <= whole {
		most, err := systemTasks()
		return max(1, scale(most, share)), err
	}
	n, err := strconv.ParseInt(value, 0, 64)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%.64q is not a number of tasks; give one from 1 up, a percentage or infinity", value)
	}
	return n, nil
}

// systemTasks is the most tasks that the machine or the container can have.
func systemTasks() (int64, error) {
	read := func(path string) int64 {
		text, _ := os.ReadFile(path)
		if n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			return n
		}
		return math.MaxInt64
	}
	// There is no pid 0.
	most := min(read("/proc/sys/kernel/pid_max")-1, read("/proc/sys/kernel/threads-max"), read("/sys/fs/cgroup/pids.max"))
	if most >= math.MaxInt64-1 {
		return 0, errors.New("the system's limit on tasks can't be read; give a number")
	}
	return most, nil
}
