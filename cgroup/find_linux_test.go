package cgroup

import (
	"testing"

	"github.com/memcap/memcap/internal/backend"
)

func TestUnitOf(t *testing.T) {
	const user = "/user.slice/user-7.slice/user@7.service"
	for _, c := range []struct {
		path, unit, below string
		ofUser            bool
	}{
		{"/", "", "", false},
		{"/agent", "", "", false},
		{"/kubepods.slice/pod.slice", "", "", false},
		{"/docker/x.scope", "", "", false},
		{"/system.slice/a.service", "a.service", "", false},
		{"/system.slice/_cpu.service/agent", "cpu.service", "/agent", false},
		{"/system.slice/a.service/b.service/c", "a.service", "/b.service/c", false},
		{"/user.slice/user-7.slice/session-2.scope", "session-2.scope", "", false},
		{user + "/app.slice/a.scope/x/y", "a.scope", "/x/y", true},
		{user + "/init.scope", "init.scope", "", true},
		{user + "/handmade", "user@7.service", "/handmade", false},
	} {
		if unit, below, ofUser := unitOf(c.path); unit != c.unit || below != c.below || ofUser != c.ofUser {
			t.Errorf("%s: got %q, %q, %v", c.path, unit, below, ofUser)
		}
	}
}

func TestCPUQuotaIsSystemds(t *testing.T) {
	for quota, want := range map[int64]string{200_000: "20000 100000", 1_500_000: "150000 100000", 5000: "1000 200000", 100: "1000 1000000"} {
		if got := toResources(&backend.Request{CPUQuota: quota}).CPU.Max; string(got) != want {
			t.Errorf("%d µs a second: got %q, want %q", quota, got, want)
		}
	}
}
