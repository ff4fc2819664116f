package watch

import (
	"os"
	"runtime"
	"time"

	"github.com/memcap/memcap/internal/proc"
)

const (
	mib = 1 << 20

	minPause   = time.Millisecond
	stillPause = 5 * time.Millisecond
	maxPause   = 100 * time.Millisecond
	// stillAfter is how long a tree must go without growing to count as still.
	stillAfter = 250 * time.Millisecond
)

// pace decides when to sample next: before the tree could cover the distance
// to a limit, but not so often that watching takes much of a core.
type pace struct {
	began, sampled, grew time.Time
	// size is the tree's at the last sample, and trough its least since it grew.
	size, trough int64
	// speed is the recent growth in bytes a second. It halves with each sample.
	speed float64
	// cost and lastCost are the processor time of the last two samples.
	cost, lastCost time.Duration
}

// note records a sample.
func (p *pace) note(now time.Time, size int64, cost time.Duration) {
	if p.began.IsZero() {
		p.began, p.grew = now, now
	} else if elapsed := now.Sub(p.sampled); elapsed > 0 {
		p.speed = max(p.speed/2, float64(size-p.size)/elapsed.Seconds())
	}
	if p.trough = min(p.trough, size); size-p.trough >= mib {
		p.grew, p.trough = now, size
	}
	p.sampled, p.size = now, size
	p.cost, p.lastCost = cost, p.cost
}

// reach returns the least time in which the tree could grow by gap bytes. One
// core touches 1 to 2 GB of small pages a second; huge pages go faster.
func (p *pace) reach(gap int64) time.Duration {
	assumed := float64(min(max(runtime.NumCPU(), 2), 4)) * 4e9
	seconds := float64(max(gap, 0)) / max(assumed, 2*p.speed)
	return time.Duration(min(seconds, 3600) * float64(time.Second))
}

// next returns the pause for a tree of so many processes that is gap bytes from
// a limit.
func (p *pace) next(gap int64, processes int) time.Duration {
	// Young commands are sampled more often, so that short ones have a peak.
	longest := min(maxPause, stillPause+p.sampled.Sub(p.began))
	// One dear sample, such as a walk, says little about the next.
	cost := min(p.cost, p.lastCost)
	// The cost may lengthen the pause only as far as the tree's size explains. A
	// virtual CPU that its host has stalled can charge half a second to a sample.
	if p.sampled.Sub(p.grew) < stillAfter {
		return max(min(p.reach(gap), longest), minPause, min(2*cost, 2*minPause+time.Duration(processes)*20*time.Microsecond))
	}
	// Waking up is most of what a small tree costs, so a still one gets longer.
	return max(min(p.reach(gap)*3/2, longest), stillPause, min(40*cost, time.Duration(processes)*200*time.Microsecond))
}

// processorTime measures the cost of sampling. The wall clock would also count
// time spent waiting for a core, and slow the watch just when the tree is busy.
func processorTime() time.Duration {
	used, _ := proc.ProcessorTime(0)
	return used
}

func pageSize() int64 { return int64(os.Getpagesize()) }
