package supervisor_test

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/memcap/memcap/supervisor"
)

func withoutSettings(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "MEMCAP_") || strings.Contains(name, "MEMORY_LIMIT") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("MEMCAP_CONFIG", os.DevNull)
}

func TestLoadSettingsFillsEveryField(t *testing.T) {
	withoutSettings(t)
	for name, value := range map[string]string{
		"MEMORY": "1G", "SWAP": "unlimited", "ADDRESS_SPACE": "2G:3G", "TIMEOUT": "1m30s", "KILL_AFTER": "0",
		"ON_OOM": "process", "KEEP_BACKGROUND": "1", "HEADROOM": "off", "THRASHING": "off", "BACKEND": "watch",
		"FALLBACK": "fail", "CGROUP_PARENT": "/c", "POOL": "a/b", "RESERVE": "0", "QUEUE_TIMEOUT": "5",
	} {
		t.Setenv("MEMCAP_"+name, value)
	}
	var got supervisor.Cmd
	if _, err := got.LoadSettings(); err != nil {
		t.Fatal(err)
	}
	want := supervisor.Cmd{
		Limits:  supervisor.Limits{Memory: 1 << 30, Source: "MEMCAP_MEMORY", Swap: supervisor.Unlimited, AddressSpace: 2 << 30, AddressSpaceHard: 3 << 30},
		Timeout: 90 * time.Second, KillAfter: -1, OnOOM: supervisor.KillProcess, KeepBackground: true, NoHeadroom: true, AllowThrashing: true,
		Backend: supervisor.Watch, Fallback: supervisor.Fail, CgroupParent: "/c", Pool: "a/b", Reserve: -1, QueueTimeout: 5 * time.Second,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestLoadSettingsCeiling(t *testing.T) {
	withoutSettings(t)
	type overrides = []supervisor.Setting
	for name, tt := range map[string]struct {
		before supervisor.Limits
		given  overrides
		want   supervisor.Limits
	}{
		"set before":  {supervisor.Limits{Memory: 1 << 30}, nil, supervisor.Limits{Memory: 1 << 30}},
		"overridden":  {supervisor.Limits{Memory: 1 << 30}, overrides{{Name: "memory", Value: "8M"}}, supervisor.Limits{Memory: 8 << 20, Source: "--memory"}},
		"off":         {given: overrides{{Name: "memory", Value: "off", Source: "mine"}}, want: supervisor.Limits{Memory: supervisor.Unlimited, Source: "mine"}},
		"in a pool":   {given: overrides{{Name: "pool", Value: "agents"}}},
		"swap closed": {supervisor.Limits{Source: "x"}, overrides{{Name: "swap", Value: "0"}}, supervisor.Limits{Source: "x", Swap: supervisor.NoSwap}},
	} {
		cmd := supervisor.Cmd{Limits: tt.before}
		if _, err := cmd.LoadSettings(tt.given...); err != nil || cmd.Limits != tt.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, cmd.Limits, err, tt.want)
		}
	}
	var cmd supervisor.Cmd
	if _, err := cmd.LoadSettings(); err != nil || cmd.Limits.Memory < 800<<20 || cmd.Limits.Source != "default" {
		t.Errorf("with no setting: got %+v, %v", cmd.Limits, err)
	}
}

func TestLoadSettingsErrorChangesNothing(t *testing.T) {
	withoutSettings(t)
	t.Setenv("MEMCAP_TIMEOUT", "5s")
	for _, bad := range []supervisor.Setting{{Name: "memory", Value: "512"}, {Name: "memroy", Value: "1G"}} {
		var cmd supervisor.Cmd
		if _, err := cmd.LoadSettings(bad); err == nil || !strings.Contains(err.Error(), "did you mean") || !reflect.DeepEqual(cmd, supervisor.Cmd{}) {
			t.Errorf("%v: got %v and %+v", bad, err, cmd)
		}
	}
}
