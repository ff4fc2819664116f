package pool

import (
	"maps"
	"testing"
)

func TestCondemned(t *testing.T) {
	even := limits(100, 100, 100)
	ending := func(e *entry) { e.ending = true }
	held := func(by uint64) func(*entry) { return func(e *entry) { e.holder = by } }
	for _, c := range []struct {
		name    string
		budgets *fakeBudgets
		entries []entry
		// want maps each slot that must go to the level that ran out.
		want map[int]int
	}{
		{"exactly full", even, numbered(runs(top, 0, 60), runs(top, 0, 40)), nil},
		{"the largest", even, numbered(runs(top, 0, 60), runs(top, 0, 41)), map[int]int{0: 0}},
		{"of equals the younger", even, numbered(runs(top, 0, 60), runs(top, 0, 60)), map[int]int{1: 0}},
		{"never one within its reservation", even, numbered(runs(top, 80, 80), runs(top, 10, 21)), map[int]int{1: 0}},
		{"two, if one is not enough", even, numbered(runs(top, 0, 70), runs(top, 0, 60), runs(top, 0, 50)), map[int]int{0: 0, 1: 0}},
		{"no second while one is going", even, numbered(runs(top, 0, 41).and(ending), runs(top, 0, 60)), nil},
		{"the next, if the largest is stopped", even, numbered(runs(top, 0, 60).and(silent), runs(top, 0, 41)), map[int]int{1: 0}},
		{"a sibling is safe", limits(100, 30, 70), numbered(runs(alice, 0, 40), runs(bob, 0, 69)), map[int]int{0: 1}},
		{"unless the parent is too small", limits(100, 70, 70), numbered(runs(alice, 0, 40), runs(bob, 0, 69)), map[int]int{1: 0}},
		{"other trees don't count", even, numbered(runs(top, 0, 60), runs(apart, 0, 60)), nil},
		{"a nested run counts once", even, numbered(runs(top, 0, 70), runs(top, 0, 65).and(nested)), nil},
		{"one cgroup is the kernel's business", even, numbered(runs(top, 0, 60).and(held(1)), runs(top, 0, 41).and(held(1))), nil},
		{"two cgroups are not", even, numbered(runs(top, 0, 60).and(held(1)), runs(top, 0, 41).and(held(2))), map[int]int{0: 0}},
		{"nor is a cgroup beside a watch", even, numbered(runs(top, 0, 60).and(held(1)), runs(top, 0, 41)), map[int]int{0: 0}},
	} {
		got := map[int]int{}
		for i := range c.entries {
			if me := &c.entries[i]; !me.silent && !me.ending {
				if level, found := condemned(c.entries, me, c.budgets, me.holder == 0); found {
					got[i] = level
				}
			}
		}
		if !maps.Equal(got, c.want) {
			t.Errorf("%s: condemned %v, want %v", c.name, got, c.want)
		}
	}
}
