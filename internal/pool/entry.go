package pool

import "math/bits"

// The states of a slot, as stored.
const (
	free uint32 = iota
	waiting
	running
	background
)

// A node is a pool's row in the ledger, from 1 to maxPools.
type node uint16

// A route is the chain of a run's pools, packed with the outermost in the lowest
// bits so that it is read and written in one step.
type route uint64

const (
	nodeBits = 10
	nodes    = 1 << nodeBits
)

func (r route) depth() int { return min(maxDepth, (bits.Len64(uint64(r))+nodeBits-1)/nodeBits) }

// at returns 0 past the end of the route.
func (r route) at(level int) node { return node(r>>(level*nodeBits)) % nodes }

func (r route) with(n node) route { return r | route(n)<<(r.depth()*nodeBits) }

// shared counts the pools that both routes pass through.
func (r route) shared(o route) int {
	return min(r.depth(), o.depth(), bits.TrailingZeros64(uint64(r^o))/nodeBits)
}

// An entry is a private copy of a slot, for the queue and the choice of a
// victim to decide on.
type entry struct {
	slot   int
	state  uint32
	ticket uint64
	route  route
	// inside is how many of the route's pools already count this run, as part
	// of an enclosing run's tree. It neither waits nor counts again in those.
	inside       int
	reserve, use int64
	// unqueued is set for shells, background jobs and others that skip the queue.
	unqueued bool
	// holder identifies the cgroup in which the kernel adds this run to others.
	// It is zero if there is none.
	holder uint64
	// ending is set while the run is being ended for the pool.
	ending bool
	// silent is set if its process has stopped reporting, as after Ctrl-Z.
	silent bool
}

// countsIn reports whether e adds to the pool at the given level of r.
func (e *entry) countsIn(r route, level int) bool {
	return level >= e.inside && e.route.at(level) == r.at(level)
}
