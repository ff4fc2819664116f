package cgroupfs

import (
	"slices"
	"testing"
)

func TestLocate(t *testing.T) {
	const (
		v2     = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"
		hybrid = "31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n" +
			"32 30 0:28 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n" +
			"33 30 0:29 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
	)
	for name, c := range map[string]struct {
		groups, mounts string
		want           Place // zero for an error
	}{
		"unified":   {"0::/a/b\n", v2, Place{Mount: "/sys/fs/cgroup", Dir: "/sys/fs/cgroup/a/b", Path: "/a/b"}},
		"namespace": {"0::/\n", v2, Place{Mount: "/sys/fs/cgroup", Dir: "/sys/fs/cgroup", Path: "/"}},
		"hybrid": {"5:cpu:/x\n4:memory:/m\n0::/u\n", hybrid,
			Place{Mount: "/sys/fs/cgroup/memory", Dir: "/sys/fs/cgroup/memory/m", Path: "/m", V1: true}},
		"a subtree, read-only, over the whole": {"0::/pod/c\n", v2 + "36 35 0:30 /pod /sys/fs/cgroup ro - cgroup2 none rw\n",
			Place{Mount: "/sys/fs/cgroup", Dir: "/sys/fs/cgroup/c", Path: "/pod/c", ReadOnly: true}},
		"escapes and colons":    {"0::/a:b\n", `9 1 0:30 / /c\040g rw - cgroup2 none rw`, Place{Mount: "/c g", Dir: "/c g/a:b", Path: "/a:b"}},
		"a sibling's subtree":   {"0::/pod2\n", "9 1 0:30 /pod /cg rw - cgroup2 none rw\n", Place{}},
		"outside the namespace": {"0::/../x\n", v2, Place{}},
		"not mounted":           {"0::/a\n", "1 0 8:1 / / rw - ext4 /dev/sda rw\n", Place{}},
		"no cgroups":            {"", v2, Place{}},
	} {
		got, err := locate(c.groups, c.mounts)
		if (err != nil) != (c.want == Place{}) || err == nil && got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestUpAndAt(t *testing.T) {
	p := Place{Mount: "/cg", Dir: "/cg/a/b", Path: "/pod/a/b"}
	if got := slices.Collect(p.Up()); !slices.Equal(got, []string{"/cg/a/b", "/cg/a", "/cg"}) {
		t.Errorf("Up gave %q", got)
	}
	if got := p.At("/cg/c"); got.Path != "/pod/c" || got.Dir != "/cg/c" {
		t.Errorf("At gave %+v", got)
	}
}

func TestAbsentIsNotZero(t *testing.T) {
	events := []byte("oom 0\noom_kill 3\noom_group_kill 1\n")
	if n, ok := Field(events, "oom"); n != 0 || !ok {
		t.Errorf("oom: %d, %v", n, ok)
	}
	if _, ok := Field(events, "oom_k"); ok {
		t.Error("a prefix was taken for a key")
	}
	if _, ok := ReadCounts(t.TempDir()); ok {
		t.Error("counters were read where there are none")
	}
}
