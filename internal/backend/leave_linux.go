package backend

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/pool"
	"github.com/memcap/memcap/internal/size"
)

const runPrefix = "memcap-"

// RunName is the name of the run's cgroup, and the stem of its scope's.
func (r *Request) RunName() string { return runPrefix + r.ID }

func isRun(dir string) bool {
	id, ok := strings.CutPrefix(path.Base(dir), runPrefix)
	return ok && len(id) == IDLength && !strings.ContainsAny(id, ".-")
}

// Unified returns the caller's place, if it is on cgroup v2.
func Unified(here cgroupfs.Place, err error) (cgroupfs.Place, error) {
	switch {
	case err != nil:
		return here, Refuse("mount cgroup v2 at /sys/fs/cgroup", "no cgroup v2: %v", err)
	case here.V1:
		return here, Refuse("boot with systemd.unified_cgroup_hierarchy=1 (on WSL, cgroup_no_v1=all)",
			"the memory controller is on cgroup v1")
	}
	return here, nil
}

// staysIn reports whether dir stands for one of the run's own pools.
func (r *Request) staysIn(dir string) bool {
	return slices.ContainsFunc(r.Pools, func(level pool.Level) bool {
		return path.Base(dir) == pool.SliceName(level.Name) || path.Base(dir) == pool.CgroupName(level.Name)
	})
}

// Leave checks a move of the command from here to a cgroup below dest. A run
// never loosens a limit that it started under: the move is refused or, if the
// request insists, the returned request is clamped, with a warning.
func (r *Request) Leave(here cgroupfs.Place, dest string) (clamped *Request, warnings []string, err error) {
	clamped = new(*r)
	for dir := range here.Up() {
		if cgroupfs.Within(dest, dir) {
			break
		}
		if isRun(dir) {
			return nil, nil, Refuse("none is needed: the outer run's ceiling covers this one too",
				"this run is nested in %s, and would leave it", path.Base(dir))
		}
		if r.staysIn(dir) {
			continue
		}
		for _, file := range []string{"memory.max", "memory.high"} {
			limit, finite := cgroupfs.Int(dir, file)
			switch {
			case !finite:
			case !r.Insist:
				return nil, nil, Refuse("set Delegate=yes on the unit that has this limit, and start the agent with `memcap delegate --`",
					"the command would leave %s and its %s of %s", dir, file, size.Format(limit))
			case clamped.Memory == 0 || limit < clamped.Memory:
				clamped.Memory = limit
				warnings = []string{fmt.Sprintf("the ceiling is lowered to %s, the %s of %s, which the command leaves",
					size.Format(limit), file, dir)}
			}
		}
	}
	return clamped, warnings, nil
}
