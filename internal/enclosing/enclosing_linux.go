package enclosing

import (
	"math"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/cgroupfs"
)

// v1Unlimited is below the figure, near 2^63, that cgroup v1 shows for no limit.
const v1Unlimited = 1 << 62

// Cgroup is what encloses a process. The zero value has no limit.
type Cgroup struct {
	// Limit is the smallest memory limit on the process's cgroup and those
	// above it that are in sight, or 0 if there is none.
	Limit int64
	// Name is the path of the cgroup that has Limit, as /proc/PID/cgroup would
	// give it. It is "/" for a container with a cgroup namespace.
	Name string

	place   cgroupfs.Place
	limited []level
}

// level is one cgroup with a limit.
type level struct {
	dir   string
	limit int64
}

// Find returns what encloses the calling process.
func Find() Cgroup {
	p, err := cgroupfs.Locate(0)
	if err != nil {
		return Cgroup{}
	}
	return At(p)
}

// At returns what encloses a process at p.
func At(p cgroupfs.Place) Cgroup {
	c := Cgroup{place: p}
	if p.Dir == "" {
		return c
	}
	file := "memory.max"
	if p.V1 {
		file = "memory.limit_in_bytes"
	}
	for dir := range p.Up() {
		limit, ok := cgroupfs.Int(dir, file)
		if !ok || limit <= 0 || limit >= v1Unlimited {
			continue
		}
		c.limited = append(c.limited, level{dir, limit})
		if c.Limit == 0 || limit < c.Limit {
			c.Limit = limit
			c.Name = path.Join("/", strings.TrimSuffix(p.Path, p.Dir[len(dir):]))
		}
	}
	return c
}

// Room returns how much more can be used before one of the limits is reached
// with nothing left to reclaim. Swap does not count as room. It reports false
// if there is no limit or its use can't be read.
func (c Cgroup) Room() (int64, bool) {
	room, known := int64(math.MaxInt64), false
	for _, l := range c.limited {
		if used, ok := unreclaimable(l.dir, c.place.V1); ok {
			room, known = min(room, l.limit-used), true
		}
	}
	if !known {
		return 0, false
	}
	return max(room, 0), true
}

// Unreclaimable returns the use of a cgroup v2 directory, less the caches that
// the kernel would drop before it killed anything.
func Unreclaimable(dir string) (int64, bool) { return unreclaimable(dir, false) }

func unreclaimable(dir string, v1 bool) (int64, bool) {
	stat, err := cgroupfs.Read(dir, "memory.stat")
	if err != nil {
		return 0, false
	}
	if v1 {
		// The usage figure of v1 includes directory caches, and nothing says how much.
		_, ok := cgroupfs.Field(stat, "total_rss")
		return max(sum(stat, "total_rss", "total_shmem"),
			sum(stat, "total_active_anon", "total_inactive_anon", "total_unevictable")), ok
	}
	// The statistics lag, so what grows fast is taken from the exact counter.
	current, ok := cgroupfs.Int(dir, "memory.current")
	return max(current-sum(stat, "active_file", "inactive_file", "slab_reclaimable"), 0), ok
}

func sum(stat []byte, keys ...string) (total int64) {
	for _, key := range keys {
		n, _ := cgroupfs.Field(stat, key)
		total += n
	}
	return total
}

// Kills returns the count of OOM kills in the nearest cgroup that keeps one,
// or else on the whole machine. Other processes share either count.
func (c Cgroup) Kills() (int64, bool) {
	if c.place.Dir != "" {
		file := "memory.events"
		if c.place.V1 {
			file = "memory.oom_control"
		}
		for dir := range c.place.Up() {
			if n, ok := killsIn(dir, file); ok {
				return n, true
			}
		}
	}
	return killsIn("/proc", "vmstat")
}

func killsIn(dir, file string) (int64, bool) {
	data, _ := cgroupfs.Read(dir, file)
	return cgroupfs.Field(data, "oom_kill")
}

// RAM returns the size of the machine's memory, or 0 if it is unknown.
func RAM() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return int64(info.Totalram) * int64(info.Unit)
}
