package sdrun

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcap/memcap/supervisor"
)

// read takes flags as NAME or NAME=VALUE, and a property by itself.
func read(t *testing.T, flags ...string) (*Request, error) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "MEMCAP_") || strings.Contains(name, "MEMORY_LIMIT") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("MEMCAP_CONFIG", os.DevNull)
	r := &Request{Cmd: new(supervisor.Cmd)}
	for _, f := range flags {
		name, value, _ := strings.Cut(f, "=")
		if name[0] < 'a' {
			name, value = "property", f
		}
		if err := r.Add(name, value); err != nil {
			return r, err
		}
	}
	_, err := r.Cmd.LoadSettings(r.Settings...)
	return r, err
}

func TestPropertiesOverScopeDefaults(t *testing.T) {
	type cmd = supervisor.Cmd
	memory := func(n int64) func(*cmd) {
		return func(c *cmd) { c.Limits.Memory, c.Limits.Source = n, "-p MemoryMax" }
	}
	for flags, change := range map[string]func(*cmd){
		"wait|pipe|collect|same-dir":       func(*cmd) {},
		"MemoryMax=512M":                   memory(512 << 20),
		"MemoryMax=1G 512M":                memory(1536 << 20),
		"MemoryMax=1.5G4096":               memory(1536<<20 + 4096),
		"MemoryMax=infinity":               memory(supervisor.Unlimited),
		"MemoryMax=1G|MemoryMax=":          memory(supervisor.Unlimited),
		"memory=8M|MemoryMax=1G":           memory(1 << 30),
		"MemoryMax=1G|memory=8M":           func(c *cmd) { c.Limits.Memory, c.Limits.Source = 8<<20, "--memory" },
		"MemoryMax=1G|MemorySwapMax=0":     func(c *cmd) { memory(1 << 30)(c); c.Limits.Swap = 0 },
		"MemorySwapMax=0":                  func(c *cmd) { c.Limits.Swap = supervisor.NoSwap },
		"MemorySwapMax=8192":               func(c *cmd) { c.Limits.Swap = 8192 },
		"MemoryHigh=1M":                    func(c *cmd) { c.Limits.MemoryHigh = 1 << 20 },
		"TasksMax=20":                      func(c *cmd) { c.Limits.Tasks = 20 },
		"TasksMax=20|TasksMax=infinity":    func(*cmd) {},
		"CPUQuota=250%":                    func(c *cmd) { c.Limits.CPUQuota = 2500 * time.Millisecond },
		"CPUQuota=12.55%":                  func(c *cmd) { c.Limits.CPUQuota = 125500 * time.Microsecond },
		"CPUQuota=5‰":                      func(c *cmd) { c.Limits.CPUQuota = 5 * time.Millisecond },
		"CPUWeight=50":                     func(c *cmd) { c.Limits.CPUWeight = 50 },
		"OOMPolicy=continue":               func(c *cmd) { c.OnOOM = supervisor.KillProcess },
		"OOMPolicy=kill":                   func(c *cmd) { c.OnOOM = supervisor.KillTree },
		"on-oom=tree|OOMPolicy=stop":       func(*cmd) {},
		"RuntimeMaxSec=1min 30s":           func(c *cmd) { c.Timeout = 90 * time.Second },
		"RuntimeMaxSec=1M":                 func(c *cmd) { c.Timeout = 2629800 * time.Second },
		"timeout=5|RuntimeMaxSec=infinity": func(*cmd) {},
		"LimitAS=1G:infinity":              func(c *cmd) { c.Limits.AddressSpace, c.Limits.AddressSpaceHard = 1<<30, supervisor.Unlimited },
		"keep-background=false":            func(c *cmd) { c.KeepBackground = false },
		"working-directory=/a":             func(c *cmd) { c.Dir = "/a" },
		"working-directory=/a|same-dir":    func(*cmd) {},
		"system|user|unit=u|slice=s|description=d": func(c *cmd) {
			c.Unit = supervisor.Unit{Manager: "user", Name: "u", Slice: "s", Description: "d"}
		},
	} {
		want := cmd{Limits: supervisor.Limits{Source: "--scope", Swap: supervisor.Unlimited}, KeepBackground: true, OnOOM: supervisor.KillAndStop}
		change(&want)
		// Last, since a default must not undo the flags before it.
		r, err := read(t, append(strings.Split(flags, "|"), "scope")...)
		if err != nil || !reflect.DeepEqual(*r.Cmd, want) {
			t.Errorf("%s: %v\ngot  %+v\nwant %+v", flags, err, *r.Cmd, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for flag, want := range map[string]string{
		"MemoryMax":          "NAME=VALUE",
		"MemoryMax=512":      "did you mean 512M?",
		"MemoryMax=0":        "no memory at all",
		"MemoryMax=off":      "not a size",
		"MemoryMax=512M 1G":  "unknown unit",
		"MemoryMax=101%":     "up to 100%",
		"MemoryMax=7E 1024P": "-p MemoryMax",
		"MemoryHigh=0":       "nothing at all",
		"TasksMax=0":         "from 1 up",
		"CPUQuota=50":        "not a percentage",
		"CPUQuota=0%":        "not a percentage",
		"CPUWeight=10001":    "from 1 to 10000",
		"OOMPolicy=die":      "continue, stop or kill",
		"RuntimeMaxSec=0":    "nothing at all",
		"LimitAS=2G:1G":      "soft limit above",
		"MemoryMx=1G":        "did you mean MemoryMax?",
		"PrivateTmp=yes":     "systemd-run",
		"uid=nobody":         "systemd-run",
		"on-calendar=daily":  "systemd-run",
		"host=example":       "systemd-run",
		"setenv==x":          "NAME=VALUE",
	} {
		if _, err := read(t, flag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}

func TestScale(t *testing.T) {
	// 50% rounds up as a fraction of 2³²-1 and 10% too, so neither loses a page.
	for _, tt := range [][3]int64{{1000, 5000, 500}, {1000, 1000, 100}, {1001, 2500, 250}, {1 << 40, whole, 1 << 40}} {
		if got := scale(tt[0], tt[1]); got != tt[2] {
			t.Errorf("scale(%d, %d) = %d, want %d", tt[0], tt[1], got, tt[2])
		}
	}
}

func TestSetenv(t *testing.T) {
	t.Setenv("KEPT", "outer")
	t.Setenv("REPLACED", "outer")
	r, err := read(t, "setenv=KEPT", "setenv=REPLACED=a=b", "setenv=MEMCAP_TEST_UNSET")
	if err != nil {
		t.Fatal(err)
	}
	for entry, want := range map[string]bool{"KEPT=outer": true, "REPLACED=a=b": true, "REPLACED=outer": false, "MEMCAP_TEST_UNSET=": true} {
		if slices.Contains(r.Cmd.Env, entry) != want {
			t.Errorf("%s in the environment: want %v", entry, want)
		}
	}
}

func TestIdleWeightWarns(t *testing.T) {
	r, err := read(t, "CPUWeight=idle")
	if err != nil || r.Cmd.Limits.CPUWeight != 1 || len(r.Warnings()) != 1 {
		t.Errorf("got weight %d, %q, %v", r.Cmd.Limits.CPUWeight, r.Warnings(), err)
	}
}
