package watch

import (
	"math"
	"time"
)

const (
	minMargin = 32 * mib
	// sizeable is the least that a tree must hold to be worth ending.
	sizeable = 2 * mib
	// reaction is the least time allowed for a sample to be late and a kill to
	// take effect, and maxLag the most lateness that is allowed for on top.
	reaction = 10 * time.Millisecond
	maxLag   = 100 * time.Millisecond
	// crowdWindow is how long, at least, the growth of others is remembered.
	crowdWindow = 2 * time.Second
)

// headroom ends a growing tree before its container fills, since the kernel's
// OOM kill there may take every process, the caller included.
type headroom struct {
	// limit is the enclosing limit, and read gives the room left under it.
	limit int64
	read  func() (int64, bool)

	room   int64
	readAt time.Time
	// filling is how fast the room has lately shrunk, in bytes a second.
	filling float64
	// lag is how late samples have lately been.
	lag time.Duration
	// use is the tree's at the last check. Growth is measured from base, its
	// least since a moment before the room ran short; mark is the next base.
	use, base, mark int64
	markedAt        time.Time
	// spare is the most room that there would lately have been without this
	// tree, in the last window and in this one.
	spare   [2]int64
	spareAt time.Time
}

// crowding returns how much of the room others have lately taken.
func (h *headroom) crowding(now time.Time, use int64) int64 {
	if h.room == math.MaxInt64 {
		return 0
	}
	spare := h.room + use
	if now.Sub(h.spareAt) >= crowdWindow {
		h.spare, h.spareAt = [2]int64{h.spare[1], spare}, now
	}
	h.spare[1] = max(h.spare[1], spare)
	return max(h.spare[0], h.spare[1]) - spare
}

// margin returns the room below which this tree is ended. Runs in one
// container don't talk to each other. Each derives its margin from its own
// size, from three quarters of the full margin for the smallest to five for one
// that holds half the container, so the largest gives way first.
func (h *headroom) margin(use int64) int64 {
	full := max(minMargin, h.limit/20) + int64(h.filling*h.reaction())
	full = min(full, h.limit/4)
	return int64(float64(full) * min(0.75+float64(use)/float64(h.limit), 1.25))
}

// late notes by how much a sample missed its time, as on a crowded machine.
func (h *headroom) late(by time.Duration) {
	h.lag = max(h.lag*7/8, min(by, maxLag))
}

// reaction is the time in seconds for which the container may fill unseen.
func (h *headroom) reaction() float64 { return (reaction + 4*h.lag).Seconds() }

// check reports whether the tree must end now, and if not, how much it could
// grow before it must. speed is the tree's own growth in bytes a second.
func (h *headroom) check(now time.Time, use int64, speed float64) (end bool, gap int64) {
	grew := use > h.use
	h.use = use
	if grew || now.Sub(h.readAt) >= maxPause {
		h.look(now)
	}
	margin := h.margin(use)
	if h.room >= margin && now.Sub(h.markedAt) >= stillAfter {
		h.base, h.mark, h.markedAt = h.mark, use, now
	}
	h.base = min(h.base, use)
	// A tree smaller than what is left could double and still fit, unless others
	// are taking that room too.
	need := use + h.crowding(now, use) + int64(max(h.filling-speed, 0)*h.reaction())
	over := func() bool { return h.room < min(margin, need) }
	if grew && use-h.base >= mib && use >= sizeable && over() {
		// A larger run may have given way just now.
		if h.look(now); over() {
			return true, 0
		}
	}
	return false, max(h.room-margin, (h.room-need)/2, sizeable-use)
}

func (h *headroom) look(now time.Time) {
	room, ok := h.read()
	if !ok {
		room = math.MaxInt64
	}
	if elapsed := now.Sub(h.readAt); elapsed > 0 && h.room != math.MaxInt64 {
		// A sample's worth of noise must not widen the margin.
		shrunk := float64(max(h.room-room, 0))
		h.filling = (h.filling*reaction.Seconds() + shrunk) / (reaction.Seconds() + elapsed.Seconds())
	}
	h.room, h.readAt = room, now
}
