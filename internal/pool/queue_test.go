package pool

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The pools of these tests: top holds alice and bob, and apart stands alone.
const (
	top   route = 1
	alice route = 1 | 2<<nodeBits
	bob   route = 1 | 3<<nodeBits
	apart route = 4
)

type fakeBudgets struct {
	limits    [5]int64
	turn, own [5]uint64
}

func (b *fakeBudgets) limit(n node) int64 { return b.limits[n] }

func (b *fakeBudgets) served(n node, own bool) uint64 {
	if own {
		return b.own[n]
	}
	return b.turn[n]
}

func limits(top, alice, bob int64) *fakeBudgets {
	return &fakeBudgets{limits: [5]int64{0, top, alice, bob, 100}}
}

func runs(r route, reserve, use int64) entry {
	return entry{state: running, route: r, reserve: reserve, use: use}
}

func waits(r route, reserve int64) entry { return entry{state: waiting, route: r, reserve: reserve} }

func (e entry) and(change func(*entry)) entry {
	change(&e)
	return e
}

func silent(e *entry) { e.silent = true }
func shell(e *entry)  { e.unqueued = true }
func nested(e *entry) { e.inside = 1 }

// numbered gives entries their slots and tickets in order of arrival.
func numbered(entries ...entry) []entry {
	for i := range entries {
		entries[i].slot, entries[i].ticket = i, uint64(i+1)
	}
	return entries
}

func TestAdmissible(t *testing.T) {
	even := limits(100, 100, 100)
	aliceWasLast := limits(100, 100, 100)
	aliceWasLast.turn[2] = 1
	for _, c := range []struct {
		name    string
		budgets *fakeBudgets
		entries []entry
		want    []int
	}{
		{"an exact fit", even, numbered(runs(top, 60, 0), waits(top, 40)), []int{1}},
		{"a reservation counts above use", even, numbered(runs(top, 61, 1), waits(top, 40)), nil},
		{"use counts above a reservation", even, numbered(runs(top, 1, 61), waits(top, 40)), nil},
		{"as many as fit", even, numbered(waits(top, 40), waits(top, 40), waits(top, 40)), []int{0, 1}},
		{"small runs queue behind a large one", even, numbered(runs(top, 10, 0), waits(top, 95), waits(top, 1)), nil},
		{"so do a sibling's", even, numbered(runs(top, 10, 0), waits(alice, 95), waits(bob, 1)), nil},
		{"but not another tree's", even, numbered(runs(top, 10, 0), waits(top, 95), waits(apart, 1)), []int{2}},
		{"a full pool does not hold up its sibling", limits(100, 50, 50), numbered(runs(alice, 50, 0), waits(alice, 50), waits(bob, 50)), []int{2}},
		{"a run that only a shell is in the way of holds up nobody", even, numbered(runs(top, 0, 10).and(shell), waits(top, 95), waits(top, 1)), []int{2}},
		{"runs that reserve nothing queue behind a large one", even, numbered(runs(top, 0, 50), waits(top, 80), waits(top, 0)), nil},
		{"but never wait for room", even, numbered(runs(top, 100, 120), waits(top, 0), waits(top, 1)), []int{1}},
		{"a stopped run loses its turn", even, numbered(runs(top, 10, 0), waits(top, 95).and(silent), waits(top, 1)), []int{2}},
		{"siblings take turns", even, numbered(waits(alice, 30), waits(alice, 30), waits(alice, 30), waits(bob, 30)), []int{0, 3, 1}},
		{"the one served last goes last", aliceWasLast, numbered(waits(alice, 60), waits(bob, 60)), []int{1}},
		{"a parent's own runs get a turn", aliceWasLast, numbered(waits(alice, 60), waits(top, 60)), []int{1}},
		{"a nested run waits only for its own pool", even, numbered(runs(top, 100, 0), waits(top, 1), waits(alice, 50).and(nested)), []int{2}},
		{"and is not counted twice", even, numbered(runs(top, 0, 50), runs(alice, 50, 50).and(nested), waits(top, 50)), []int{2}},
	} {
		if got := admissible(c.entries, c.budgets); !slices.Equal(got, c.want) {
			t.Errorf("%s: admitted %v, want %v", c.name, got, c.want)
		}
	}
}

// Under endless random demand no pool is ever overbooked, and every run starts
// within a number of turns that depends only on the length of the queue.
func TestQueueNeverOverbooksOrStarves(t *testing.T) {
	const queued = 8
	for seed := range uint64(50) {
		rnd := rand.New(rand.NewPCG(seed, 0))
		b := limits(100, 70, 70)
		var entries []entry
		var admissions, ticket uint64
		arrived := map[int]uint64{}
		for range 2000 {
			for len(arrived) < queued {
				e := waits([]route{top, alice, bob}[rnd.IntN(3)], []int64{1, 5, 5, 20, 70}[rnd.IntN(5)])
				ticket++
				e.slot, e.ticket = int(ticket), ticket
				entries, arrived[e.slot] = append(entries, e), admissions
			}
			if slots := admissible(entries, b); len(slots) > 0 {
				slot := slots[rnd.IntN(len(slots))]
				e := &entries[slices.IndexFunc(entries, func(e entry) bool { return e.slot == slot })]
				admissions++
				e.state, b.turn[e.route.at(0)], b.turn[e.route.at(1)] = running, admissions, admissions
				b.own[e.route.at(e.route.depth()-1)] = admissions
				delete(arrived, slot)
			} else if i := slices.IndexFunc(entries, func(e entry) bool { return e.state == running }); i >= 0 {
				entries = slices.Delete(entries, i, i+1)
			} else {
				t.Fatalf("seed %d: nothing runs and nothing may start", seed)
			}
			var booked [5]int64
			for _, e := range entries {
				for level := range e.route.depth() {
					if n := e.route.at(level); e.state == running {
						if booked[n] += e.reserve; booked[n] > b.limits[n] {
							t.Fatalf("seed %d: pool %d is overbooked", seed, n)
						}
					}
				}
			}
			for slot, since := range arrived {
				if admissions-since > 10*queued {
					t.Fatalf("seed %d: run %d has been passed %d times", seed, slot, admissions-since)
				}
			}
		}
	}
}
