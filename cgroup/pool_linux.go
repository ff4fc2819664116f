package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/pool"
)

// enterPools makes the cgroups of the chain under parent, whose children must
// have the memory controller, and in the innermost a new one named leaf. The
// given controllers, such as "+memory +pids", reach the leaf. Once the leaf is
// removed, [pool.Leave] removes the rest.
func enterPools(parent string, chain []pool.Level, leaf, controllers string) error {
	// Until the leaf exists, a run that ends may remove the pools above it.
	const attempts = 100
	for attempt := 1; ; attempt++ {
		dir, err := makePools(parent, chain, leaf, controllers)
		if err == nil {
			return nil
		}
		if gone := errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV); !gone || attempt == attempts {
			pool.Leave(dir)
			return fmt.Errorf("make the cgroup of pool %s: %w", chain[len(chain)-1].Name, err)
		}
	}
}

// makePools returns the leaf's directory also on failure. It makes the leaf
// before it sets any limit, as from then on the directories stay.
func makePools(parent string, chain []pool.Level, leaf, controllers string) (string, error) {
	dirs := []string{parent}
	for i, level := range chain {
		dirs = append(dirs, dirs[i]+"/"+pool.CgroupName(level.Name))
	}
	dirs, leaf = dirs[1:], dirs[len(chain)]+"/"+leaf
	for _, dir := range dirs {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return leaf, err
		}
	}
	if err := os.Mkdir(leaf, 0o755); err != nil {
		return leaf, err
	}
	for i, dir := range dirs {
		if err := limitPool(dir, chain[i].Limit, controllers); err != nil {
			_ = unix.Rmdir(leaf)
			return leaf, err
		}
	}
	return leaf, nil
}

// limitPool leaves memory.oom.group unset, so that the kernel ends one run and
// not the whole pool.
func limitPool(dir string, limit int64, controllers string) error {
	if err := cgroupfs.Write(dir, "memory.max", strconv.FormatInt(limit, 10)); err != nil {
		return err
	}
	// Without swap accounting the file is absent, which the run's own cgroup
	// will report.
	if err := cgroupfs.Write(dir, "memory.swap.max", "0"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return cgroupfs.Write(dir, "cgroup.subtree_control", controllers)
}
