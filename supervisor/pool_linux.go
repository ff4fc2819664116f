package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/enclosing"
	"github.com/memcap/memcap/internal/pool"
	"github.com/memcap/memcap/systemd"
)

// applyPool carries a new limit to the cgroups and slices that live runs are in.
// Idle ones get it from the next run, but other services may join root's slices
// at any time, so those are always set.
func applyPool(ctx context.Context, chain []pool.Level, runs []pool.Run) (warnings []string) {
	level := chain[len(chain)-1]
	report := func(err error) {
		warnings = append(warnings, fmt.Sprintf("the kernel has not been given the limit of pool %s: %v; set it again", level.Name, err))
	}
	_, system := pool.Home()
	inSlice, done := false, map[string]bool{}
	for _, r := range runs {
		for _, p := range pool.Places(r.Cgroup) {
			if p.Name != level.Name || done[p.Dir] {
				continue
			}
			done[p.Dir] = true
			if !strings.HasSuffix(p.Dir, "/"+pool.CgroupName(p.Name)) {
				inSlice = inSlice || r.Backend == string(Systemd)
			} else if err := cgroupfs.Write(p.Dir, "memory.max", strconv.FormatInt(level.Limit, 10)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				report(err)
			}
		}
	}
	if system || inSlice {
		if err := systemd.LimitSlices(ctx, chain, system); err != nil {
			report(err)
		}
	}
	return warnings
}

func releasePool(name string, last bool) error {
	if units := poolUnits()(name); len(units) > 0 {
		return fmt.Errorf("pool %s holds unit %s: stop that, and delete its drop-in, first", name, units[0].Name)
	}
	_, system := pool.Home()
	systemd.ForgetSlice(pool.Level{Name: name}, system, last)
	return nil
}

func sliceIsPermanent(name string) bool { return systemd.SliceLasts(pool.Level{Name: name}) }

// poolUnits returns a reader of the units in root's pools. It leaves out the
// scopes of runs, which are in the ledger.
func poolUnits() func(name string) []PoolUnit {
	var here cgroupfs.Place
	if _, system := pool.Home(); system {
		here, _ = cgroupfs.Locate(0)
	}
	return func(name string) (units []PoolUnit) {
		if here.Mount == "" || here.V1 {
			return nil
		}
		slice := here.Mount + "/" + pool.SlicePath(name)
		entries, _ := os.ReadDir(slice)
		for _, entry := range entries {
			unit, dir := entry.Name(), slice+"/"+entry.Name()
			if !entry.IsDir() || strings.HasSuffix(unit, ".slice") || isRunScope(dir) {
				continue
			}
			use, ok := enclosing.Unreclaimable(dir)
			events, _ := cgroupfs.Read(dir, "memory.events")
			if kills, counted := cgroupfs.Field(events, "oom_kill"); ok && counted {
				units = append(units, PoolUnit{Name: unit, Use: use, OOMKills: kills})
			}
		}
		return units
	}
}

func isRunScope(dir string) bool {
	_, err := os.Stat(dir + backend.KeeperLeaf)
	return err == nil && strings.HasSuffix(dir, ".scope")
}
