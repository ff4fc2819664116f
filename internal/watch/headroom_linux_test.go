package watch

import (
	"testing"
	"time"
)

// pod simulates a container in which runs grow by 1 MiB at a time.
type pod struct {
	limit, agent int64
	runs         []*run
	now          time.Time
}

type run struct {
	headroom
	size, want int64
	ended      bool
}

func (p *pod) room() (int64, bool) {
	room := p.limit - p.agent
	for _, r := range p.runs {
		room -= r.size
	}
	return room, true
}

func (p *pod) add(size, want int64) *run {
	r := &run{headroom: headroom{limit: p.limit, read: p.room}, size: size * mib, want: want * mib}
	p.runs = append(p.runs, r)
	return r
}

func (p *pod) play(t *testing.T) {
	t.Helper()
	for range 10000 {
		p.now = p.now.Add(10 * time.Millisecond)
		for _, r := range p.runs {
			if r.ended {
				continue
			}
			r.size = min(r.size+mib, r.want)
			if room, _ := p.room(); room <= 0 {
				t.Fatal("the container filled")
			}
			if r.ended, _ = r.check(p.now, r.size, 0); r.ended {
				r.size = 0
			}
		}
	}
}

func TestHeadroom(t *testing.T) {
	for _, c := range []struct {
		name               string
		limit, agent, want int64
		ended              bool
	}{
		{"a hog", 512, 300, 350, true},
		{"a command that fits", 512, 300, 170, false},
		{"ls in a nearly full pod", 512, 506, 2, false},
		{"a script in a nearly full pod", 512, 488, 10, false},
		{"a hog in a nearly full pod", 512, 500, 350, true},
		{"a small pod is not all margin", 64, 8, 32, false},
		{"the margin grows with the pod", 8192, 100, 7800, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := &pod{limit: c.limit * mib, agent: c.agent * mib}
			r := p.add(0, c.want)
			if p.play(t); r.ended != c.ended {
				t.Errorf("ended: %v, want %v", r.ended, c.ended)
			}
		})
	}
}

func TestHeadroomSparesAStillTree(t *testing.T) {
	p := &pod{limit: 512 * mib, agent: 100 * mib}
	r := p.add(0, 200)
	p.play(t)
	p.agent = 308 * mib
	if p.play(t); r.ended {
		t.Fatal("ended for the agent's growth")
	}
	r.want += 2 * mib
	if p.play(t); !r.ended {
		t.Error("not ended once it grew")
	}
}

func TestHeadroomEndsTheLargestFirst(t *testing.T) {
	p := &pod{limit: 512 * mib, agent: 100 * mib}
	small, large, medium := p.add(0, 100), p.add(150, 400), p.add(50, 150)
	if p.play(t); !large.ended || small.ended || medium.ended {
		t.Errorf("ended: small %v, medium %v, large %v", small.ended, medium.ended, large.ended)
	}
}

func TestHeadroomHoldsManySmallRuns(t *testing.T) {
	p := &pod{limit: 512 * mib, agent: 300 * mib}
	for range 30 {
		p.add(0, 100)
	}
	p.play(t)
}

// Eight runs share 56 MiB, so none is ever as large as the room until it is gone.
func TestHeadroomKeepsItsMarginInACrowd(t *testing.T) {
	p := &pod{limit: 512 * mib, agent: 456 * mib}
	least := p.limit
	for range 8 {
		r := p.add(0, 100)
		r.read = func() (int64, bool) {
			room, ok := p.room()
			least = min(least, room)
			return room, ok
		}
	}
	if p.play(t); least < 16*mib {
		t.Errorf("the room fell to %d MiB", least/mib)
	}
}

// Each run is too small and too slow to fear for the container by its own figures.
func TestHeadroomAllowsForTheSpeedOfOthers(t *testing.T) {
	room, use, now := int64(200*mib), int64(0), time.Now()
	h := headroom{limit: 512 * mib, read: func() (int64, bool) { return room, true }}
	for ended := false; !ended; ended, _ = h.check(now, use, 100e6) {
		now, room, use = now.Add(time.Millisecond), room-4*mib, use+mib/8
	}
	if room < 24*mib {
		t.Errorf("ended with %d MiB left, which the others fill in 6ms", room/mib)
	}
}

// Others fill the container between samples that come 40 ms late.
func TestHeadroomAllowsForLateSamples(t *testing.T) {
	room, use, now := int64(300*mib), int64(4*mib), time.Now()
	h := headroom{limit: 512 * mib, read: func() (int64, bool) { return room, true }}
	for ended := false; !ended; ended, _ = h.check(now, use, 25e6) {
		now, room, use = now.Add(40*time.Millisecond), room-30*mib, use+mib
		h.late(40 * time.Millisecond)
	}
	if room < 60*mib {
		t.Errorf("ended with %d MiB left, which the others fill in two samples", room/mib)
	}
}

func TestHeadroomLooksAgain(t *testing.T) {
	rooms := []int64{8 * mib, 200 * mib}
	h := headroom{limit: 512 * mib, read: func() (room int64, ok bool) {
		room, rooms = rooms[0], rooms[1:]
		return room, true
	}}
	if end, _ := h.check(time.Now(), 100*mib, 0); end || len(rooms) != 0 {
		t.Errorf("ended: %v, with %d readings unused", end, len(rooms))
	}
}

func TestHeadroomUnknownIsNotFull(t *testing.T) {
	h := headroom{limit: 512 * mib, read: func() (int64, bool) { return 0, false }}
	if end, _ := h.check(time.Now(), 100*mib, 0); end {
		t.Error("ended without a reading")
	}
}
