package supervisor

import (
	"cmp"
	"time"

	"github.com/memcap/memcap/internal/config"
)

// Setting is a value for one of memcap's options.
type Setting struct {
	// Name is the flag's, without dashes in front: "memory", "kill-after".
	Name string
	// Value is text in the flag's grammar, and empty for an option not in use.
	Value string
	// Source is a flag, a variable's name, PATH:LINE or "default".
	Source string
}

// LoadSettings sets c's fields as the memcap binary would: from overrides,
// which stand for its flags, then from the calling process's MEMCAP_ variables,
// then from the configuration files. Nothing else in this package reads a setting.
//
// A field that no setting gives is left alone, so what was set before the call
// is a default, and what is set after it is final. If that leaves no ceiling,
// no Limits.Source and no Pool, the ceiling is memcap's default.
//
// It returns every option's setting. Those that concern only what the binary
// prints and where, such as "output" and "report", are returned but not acted
// on. With an error c is unchanged, and an unreadable setting is returned at
// its default.
func (c *Cmd) LoadSettings(overrides ...Setting) ([]Setting, error) {
	flags := make([]config.Setting, len(overrides))
	for i, s := range overrides {
		s.Source = cmp.Or(s.Source, "--"+s.Name)
		flags[i] = config.Setting(s)
	}
	values, err := config.Load(flags)
	settings := make([]Setting, len(values))
	for i, v := range values {
		settings[i] = Setting(v.Setting)
	}
	if err == nil {
		c.applySettings(values)
	}
	return settings, err
}

func (c *Cmd) applySettings(values config.Values) {
	for _, v := range values {
		if v.Source != config.Default {
			c.applySetting(v)
		}
	}
	if c.Limits.Memory == 0 && c.Limits.Source == "" && c.Pool == "" {
		c.applySetting(values.Get("memory"))
	}
	if values.Get("swap").Source != config.Default && c.Limits.Swap == 0 && c.Limits.Memory <= 0 {
		c.Limits.Swap = NoSwap
	}
}

func (c *Cmd) applySetting(v config.Value) {
	// For a field whose zero value is its default, and a negative one nothing.
	orNothing := cmp.Or(v.N, -1)
	switch v.Name {
	case "memory":
		c.Limits.Memory, c.Limits.Source = cmp.Or(v.N, Unlimited), v.Source
	case "swap":
		c.Limits.Swap = v.N
	case "address-space":
		c.Limits.AddressSpace, c.Limits.AddressSpaceHard = v.N, v.Hard
	case "timeout":
		c.Timeout = time.Duration(v.N)
	case "kill-after":
		c.KillAfter = time.Duration(orNothing)
	case "on-oom":
		c.OnOOM = OOMPolicy(v.Value)
	case "keep-background":
		c.KeepBackground = v.N != 0
	case "headroom":
		c.NoHeadroom = v.N == 0
	case "thrashing":
		c.AllowThrashing = v.N == 0
	case "backend":
		if c.Backend = Backend(v.Value); v.Value == "auto" {
			c.Backend = Auto
		}
	case "fallback":
		c.Fallback = Backend(v.Value)
	case "cgroup-parent":
		c.CgroupParent = v.Value
	case "pool":
		c.Pool = v.Value
	case "reserve":
		c.Reserve = orNothing
	case "queue-timeout":
		c.QueueTimeout = time.Duration(orNothing)
	}
}
