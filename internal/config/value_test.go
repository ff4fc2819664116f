package config

import (
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for _, tt := range []struct {
		name, given, text string
		n                 int64
	}{
		{"memory", "512mb", "512M", 512 << 20},
		{"memory", "536870913", "536870913B", 512<<20 + 1},
		{"memory", " OFF", "off", 0},
		{"swap", "0", "0", 0},
		{"swap", "1M", "1M", 1 << 20},
		{"swap", "infinity", "unlimited", Unlimited},
		{"reserve", "0M", "0", 0},
		{"address-space", "1g:unlimited", "1G:unlimited", 1 << 30},
		{"timeout", "5M", "5m0s", int64(5 * time.Minute)},
		{"timeout", "0", "off", 0},
		{"kill-after", "0", "0s", 0},
		{"backend", "Watch", "watch", 0},
		{"quiet", "YES", "true", 1},
		{"headroom", "false", "off", 0},
		{"max-output", "1000", "1000B", 1000},
		{"report-fd", "3", "3", 3},
		{"log", " a b ", " a b ", 0},
	} {
		v, err := Parse(Setting{tt.name, tt.given, "test"})
		if err != nil || v.Value != tt.text || v.N != tt.n {
			t.Errorf("%s=%q: got %q, %d, %v; want %q, %d", tt.name, tt.given, v.Value, v.N, err, tt.text, tt.n)
		}
		if again, err := Parse(v.Setting); err != nil || again != v {
			t.Errorf("%s=%q reads back as %+v, %v", tt.name, v.Value, again, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, tt := range [][3]string{
		{"memory", "0", "or off to only measure"},
		{"memory", "unlimited", "or off to only measure"},
		{"memory", "", "empty"},
		{"swap", "512", "did you mean 512M?"},
		{"reserve", "unlimited", "not a size"},
		{"address-space", "2G:1G", "soft limit above"},
		{"address-space", "unlimited:1G", "soft limit above"},
		{"address-space", "1G:", "empty"},
		{"timeout", "soon", "not a duration"},
		{"timeout", "", "not a duration"},
		{"kill-after", "off", "not a duration"},
		{"backend", "sytsemd", "did you mean systemd?"},
		{"fallback", "cgroup", "use rlimit, watch, none or fail"},
		{"stats", "maybe", "use on or off"},
		{"max-output", "0", "out of range"},
		{"max-output", "1G", "out of range"},
		{"report-fd", "-1", "not a descriptor"},
		{"log", "a\x00b", "NUL"},
	} {
		_, err := Parse(Setting{tt[0], tt[1], "SOURCE"})
		if err == nil || !strings.HasPrefix(err.Error(), "SOURCE: ") || !strings.Contains(err.Error(), tt[2]) {
			t.Errorf("%s=%q: got %v, want %q", tt[0], tt[1], err, tt[2])
		}
	}
}

func TestDefaults(t *testing.T) {
	for _, o := range Options {
		if v, err := Parse(Setting{o.Name, o.Default, Default}); o.Default != "" && (err != nil || v.Value != o.Default) {
			t.Errorf("the default of %s reads as %q, %v", o.Name, v.Value, err)
		}
	}
	if amd, arm := defaultCeiling("amd64"), defaultCeiling("arm64"); amd != 800<<20 || arm != 1500<<20 {
		t.Errorf("default ceilings are %d and %d", amd, arm)
	}
}
