package enclosing

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/memcap/memcap/internal/cgroupfs"
)

// These tests check parsing on plain files. The guests check real cgroups.
func place(t *testing.T, root, below string, v1 bool, files map[string]string) cgroupfs.Place {
	mount := t.TempDir()
	for name, content := range files {
		path := filepath.Join(mount, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return cgroupfs.Place{Mount: mount, Dir: filepath.Join(mount, below), Path: filepath.Join(root, below), V1: v1}
}

func TestAt(t *testing.T) {
	for _, c := range []struct {
		name, root, below  string
		v1                 bool
		files              map[string]string
		limit, room, kills int64
		cgroup             string
	}{
		{
			name: "a container's namespace", root: "/",
			files: map[string]string{
				"memory.max": "1000", "memory.current": "900", "memory.events": "oom 9\noom_kill 2",
				"memory.stat": "file 700\nshmem 200\ninactive_file 300\nactive_file 200\nslab_reclaimable 50",
			},
			limit: 1000, room: 650, kills: 2, cgroup: "/",
		},
		{
			name: "a larger limit above has less room", root: "/", below: "a.slice/b.service/leaf",
			files: map[string]string{
				"a.slice/memory.max": "5000", "a.slice/memory.current": "4900", "a.slice/memory.stat": "active_file 0",
				"a.slice/memory.events":        "oom_kill 7",
				"a.slice/b.service/memory.max": "1000", "a.slice/b.service/memory.current": "10",
				"a.slice/b.service/memory.stat": "active_file 0", "a.slice/b.service/memory.events": "oom_kill 3",
				"a.slice/b.service/leaf/cgroup.procs": "",
			},
			limit: 1000, room: 100, kills: 3, cgroup: "/a.slice/b.service",
		},
		{
			name: "v1, with only a subtree mounted", root: "/docker/abc", below: "job", v1: true,
			files: map[string]string{
				"memory.limit_in_bytes": "1000", "memory.stat": "rss 1\ntotal_cache 600\ntotal_rss 300\ntotal_shmem 100",
				"job/memory.limit_in_bytes": "9223372036854771712", "job/memory.oom_control": "oom_kill_disable 0\noom_kill 4",
			},
			limit: 1000, room: 600, kills: 4, cgroup: "/docker/abc",
		},
		{
			name: "over the limit", root: "/",
			files: map[string]string{"memory.max": "1000", "memory.current": "1100", "memory.stat": "", "memory.events": "oom_kill 0"},
			limit: 1000, cgroup: "/",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := At(place(t, c.root, c.below, c.v1, c.files))
			if got.Limit != c.limit || got.Name != c.cgroup {
				t.Errorf("limit %d on %q, want %d on %q", got.Limit, got.Name, c.limit, c.cgroup)
			}
			if room, ok := got.Room(); !ok || room != c.room {
				t.Errorf("room %d, %v; want %d", room, ok, c.room)
			}
			if kills, ok := got.Kills(); !ok || kills != c.kills {
				t.Errorf("kills %d, %v; want %d", kills, ok, c.kills)
			}
		})
	}
}

func TestUnknownIsNotZero(t *testing.T) {
	for name, c := range map[string]Cgroup{
		"no cgroup":      At(cgroupfs.Place{}),
		"no limit":       At(place(t, "/", "", false, map[string]string{"memory.max": "max"})),
		"unreadable use": At(place(t, "/", "", false, map[string]string{"memory.max": "1000"})),
	} {
		if room, ok := c.Room(); ok {
			t.Errorf("%s: room %d", name, room)
		}
	}
}

func TestThisMachine(t *testing.T) {
	if RAM() < 64<<20 {
		t.Errorf("RAM is %d", RAM())
	}
	if _, ok := (Cgroup{}).Kills(); !ok {
		t.Error("no count of kills in /proc/vmstat")
	}
	c := Find()
	if room, ok := c.Room(); ok != (c.Limit > 0) || room > c.Limit {
		t.Errorf("room %d, %v under a limit of %d", room, ok, c.Limit)
	}
}
