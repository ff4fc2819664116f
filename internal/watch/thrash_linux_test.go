package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// load is what a workload adds to a 64M cgroup's counters in a second. Times
// are in milliseconds, and a negative pressure is a kernel without the files.
type load struct{ cache, refaults, faults, pressure, io, user, system, minor int64 }

// stalledAfter feeds a detector half a second of each load in turn, through
// plain files, and returns how long it took to call a stall, or 0.
func stalledAfter(t *testing.T, loads ...load) time.Duration {
	dir := t.TempDir()
	write := func(name, format string, args ...any) {
		if err := os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, format, args...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("memory.current", "%d\n", 64*mib)
	detector, start := NewThrash(dir, 64*mib), time.Now()
	var sum load
	for i := range 24 {
		l := loads[i%len(loads)]
		sum = load{l.cache, sum.refaults + l.refaults, sum.faults + l.faults,
			sum.pressure + l.pressure, sum.io + l.io, sum.user + l.user, sum.system + l.system, sum.minor + l.minor}
		write("memory.stat", "inactive_file %d\nworkingset_refault_file %d\npgmajfault %d\npgfault %d\n",
			l.cache*mib, sum.refaults/2, sum.faults/2, (sum.faults+sum.minor)/2)
		write("cpu.stat", "user_usec %d\nsystem_usec %d\n", sum.user*500, sum.system*500)
		if l.pressure >= 0 {
			write("memory.pressure", "some avg10=0.00 total=%d\nfull avg10=0.00 total=0\n", sum.pressure*500)
			write("io.pressure", "some avg10=0.00 total=%d\n", sum.io*500)
		}
		if elapsed := time.Duration(i) * thrashWindow; detector.step(detector.read(start.Add(elapsed))) {
			return elapsed
		}
	}
	return 0
}

func TestThrashing(t *testing.T) {
	random := load{6, 30000, 1150, 320, 170, 40, 720, 0}
	for _, c := range []struct {
		name    string
		loads   []load
		stalled bool
	}{
		// These were measured in a guest, on a mapped file of 192M; 0 minor faults means not noted.
		{"random reads", []load{random}, true},
		{"random reads without readahead", []load{{6, 600, 3400, 50, 200, 85, 520, 0}}, true},
		{"random reads with most of the limit as cache", []load{{59, 20000, 800, 210, 85, 30, 730, 0}}, false},
		{"a sequential scan beside a large heap", []load{{6, 22000, 1, 400, 18, 60, 810, 0}}, false},
		{"the same on Linux 6.12", []load{{4, 19000, 20, 430, 6, 4, 600, 1200}}, false},
		{"the same on a starved CPU", []load{{9, 2600, 20, 280, 54, 4, 600, 370}}, false},
		{"random reads on a starved CPU", []load{{10, 1230, 126, 600, 140, 0, 460, 130}}, true},
		{"streaming again and again", []load{{59, 45000, 0, 240, 45, 55, 900, 0}}, false},

		{"a slow disk", []load{{2, 3000, 100, 100, 950, 5, 20, 0}}, true},
		{"a slow disk and no pressure files", []load{{2, 6000, 200, -1, 0, 5, 20, 0}}, true},
		{"one thread spins while others stall", []load{{2, 9000, 500, 800, 700, 1000, 100, 0}}, true},
		{"a scan that keeps evicting its own code", []load{{9, 8000, 40, 400, 50, 10, 600, 800}}, false},
		{"a fast read that does", []load{{9, 200000, 100, 400, 50, 10, 600, 0}}, false},
		{"mostly computing", []load{{6, 3000, 100, 40, 200, 700, 150, 0}}, false},
		{"mostly asleep", []load{{6, 600, 20, 5, 10, 2, 10, 0}}, false},
		{"short bursts", []load{random, random, {cache: 6}}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if after := stalledAfter(t, c.loads...); c.stalled && after != thrashFor || !c.stalled && after != 0 {
				t.Errorf("stalled after %v", after)
			}
		})
	}
}
