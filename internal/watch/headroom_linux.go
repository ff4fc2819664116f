package watch

import (
	"math"
	"time"
)

const (
	minMargin = 32 * mib
	// sizeable is the least that a tree must hold to be worth ending.
	sizeable = 4 * mib
	// reaction is the time allowed for a sample to be late and a kill to take effect.
	reaction = 25 * time.Millisecond
)

// headroom ends a growing tree before its container fills, since the kernel's
// OOM kill there may take every process, the caller included.
type headroom struct {
	// limit is the enclosing limit, and read gives the room left under it.
	limit int64
	read  func() (int64, bool)

	room   int64
	readAt time.Time
	// use is the tree's at the last check, and base its least since the room
	// was last ample.
	use, base int64
}

// margin returns the room below which this tree is ended. Runs in one
// container don't talk to each other. Each derives its margin from its own
// size, from half the full margin for the smallest to all of it for one that
// holds half the container, so the largest gives way first.
func (h *headroom) margin(use int64, speed float64) int64 {
	full := max(minMargin, h.limit/20) + int64(speed*reaction.Seconds())
	full = min(full, h.limit/4)
	return int64(float64(full) * min(0.5+float64(use)/float64(h.limit), 1))
}

// check reports whether the tree must end now, and if not, how much it could
// grow before it must.
func (h *headroom) check(now time.Time, use int64, speed float64) (end bool, gap int64) {
	grew := use > h.use
	h.use = use
	if grew || now.Sub(h.readAt) >= maxPause {
		h.look(now)
	}
	margin := h.margin(use, speed)
	if h.base = min(h.base, use); h.room >= margin {
		h.base = use
	}
	// A tree smaller than what is left could double and still fit.
	over := func() bool { return h.room < min(margin, use) }
	if grew && use-h.base >= mib && use >= sizeable && over() {
		// A larger run may have given way just now.
		if h.look(now); over() {
			return true, 0
		}
	}
	return false, max(h.room-margin, (h.room-use)/2, sizeable-use)
}

func (h *headroom) look(now time.Time) {
	room, ok := h.read()
	if !ok {
		room = math.MaxInt64
	}
	h.room, h.readAt = room, now
}
