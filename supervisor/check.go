package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/memcap/memcap/internal/size"
)

// maxSize keeps sums of limits from overflowing.
const maxSize = 1 << 62

// check refuses a Cmd that can't mean what was intended.
func (c *Cmd) check() error {
	l := &c.Limits
	hasNUL := func(s string) bool { return strings.IndexByte(s, 0) >= 0 }
	switch {
	case len(c.Args) == 0:
		return errors.New("no command; name a program to run")
	case slices.ContainsFunc(c.Args, hasNUL) || slices.ContainsFunc(c.Env, hasNUL) || hasNUL(c.Path+c.Dir):
		return errors.New("an argument, a variable or the directory holds a NUL byte; pass such data on stdin")
	case l.Memory != 0 && l.Memory != Unlimited && (l.Memory < size.Min || l.Memory > maxSize):
		return fmt.Errorf("a ceiling of %d bytes is out of range; give at least 4 MiB, in bytes, or zero for none", l.Memory)
	case min(l.MemoryHigh, l.Tasks, int64(l.CPUQuota), l.CPUWeight, int64(c.Timeout), int64(c.MaxOutput)) < 0:
		return errors.New("a limit, Timeout or MaxOutput is negative; use zero for none")
	case l.Swap < NoSwap || min(l.AddressSpace, l.AddressSpaceHard) < Unlimited || max(l.Swap, l.MemoryHigh, l.Tasks) > maxSize:
		return errors.New("a limit is out of range; use Unlimited to lift it")
	case l.AddressSpaceHard > 0 && l.AddressSpace > l.AddressSpaceHard:
		return errors.New("the soft address-space limit is above the hard one; give SOFT:HARD in that order")
	case l.CPUWeight > 10000:
		return fmt.Errorf("CPUWeight %d is out of range; give 1 to 10000", l.CPUWeight)
	case !slices.Contains([]Backend{Auto, Cgroup, Systemd, Rlimit, Watch, None}, c.Backend):
		return fmt.Errorf("unknown backend %q; use cgroup, systemd, rlimit, watch or none", c.Backend)
	case !slices.Contains([]Backend{Auto, Rlimit, Watch, None, Fail}, c.Fallback):
		return fmt.Errorf("unknown fallback %q; use rlimit, watch, none or fail", c.Fallback)
	case !slices.Contains([]OOMPolicy{"", KillTree, KillProcess, KillAndStop}, c.OnOOM):
		return fmt.Errorf("unknown OOM policy %q; use tree, process or stop", c.OnOOM)
	case !slices.Contains([]string{"", "user", "system"}, c.Unit.Manager):
		return fmt.Errorf("unknown manager %q; use user or system", c.Unit.Manager)
	case c.Pool != "" && c.Unit.Slice != "":
		return errors.New("a pool has a slice of its own; give either the pool or the slice")
	}
	if err := cmp.Or(checkUnitName(c.Unit.Name), checkUnitName(c.Unit.Slice), c.checkReserve()); err != nil {
		return err
	}
	if c.Dir != "" {
		if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
			return fmt.Errorf("%q is not a directory that can be entered; give an existing working directory", c.Dir)
		}
	}
	return nil
}

func (c *Cmd) checkReserve() error {
	if ceiling := c.Limits.Memory; c.Pool != "" && ceiling > 0 && c.Reserve > ceiling {
		return fmt.Errorf("a reservation of %s is more than the ceiling of %s lets the command use; lower --reserve, or raise --memory",
			size.Format(c.Reserve), size.Format(ceiling))
	}
	return nil
}

func (c *Cmd) program() string { return cmp.Or(c.Path, c.Args[0]) }

func checkUnitName(name string) error {
	if len(name) > 240 || strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(`:_.-\`, r)
	}) {
		return fmt.Errorf("%.256q is no name for a unit; use up to 240 letters, digits and :_.-\\", name)
	}
	return nil
}
