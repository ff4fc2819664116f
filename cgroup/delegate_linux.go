package cgroup

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/cgroupfs"
)

// The leaves that processes move to. The kernel lets no cgroup hold both
// processes and children with a memory limit.
const (
	agentLeaf = "agent"
	selfLeaf  = "supervisor"
)

// Delegate moves the calling process, which is at here, out of the root of its
// delegated subtree, so that runs can have their cgroups there.
func Delegate(ctx context.Context, here cgroupfs.Place, ask backend.AskManager) error {
	tree, err := findSubtree(here)
	if err == nil {
		err = usable(tree.root)
	}
	if err == nil {
		err = tree.confirm(ctx, ask)
	}
	if err != nil {
		return err
	}
	self := []int{os.Getpid()}
	if !holdsOnly(tree.root, self) {
		return backend.Refuse("make `memcap delegate` the unit's or container's first process, with exec if a script starts it",
			"%s holds other processes, which memcap will not move", tree.root)
	}
	if here.Dir != tree.root {
		return nil
	}
	return moveTo(tree.root+"/"+agentLeaf, self)
}

// stepAside moves our own processes from dir to a leaf, for one run.
func stepAside(dir string, pids []int) (undo func(), err error) {
	leaf := dir + "/" + selfLeaf
	undo = func() {
		// With other children there, the controllers are no longer ours alone.
		var st unix.Stat_t
		if unix.Stat(dir, &st) != nil || st.Nlink > 3 {
			return
		}
		enabled, _ := cgroupfs.Words(dir, "cgroup.subtree_control")
		for _, controller := range enabled {
			_ = cgroupfs.Write(dir, "cgroup.subtree_control", "-"+controller)
		}
		procs, _ := cgroupfs.Procs(leaf)
		_ = moveTo(dir, procs)
		_ = unix.Rmdir(leaf)
	}
	if err := moveTo(leaf, pids); err != nil {
		undo()
		return nil, err
	}
	return undo, nil
}

func moveTo(leaf string, pids []int) error {
	err := os.Mkdir(leaf, 0o755)
	if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	for i := 0; i < len(pids) && err == nil; i++ {
		err = cgroupfs.Write(leaf, "cgroup.procs", strconv.Itoa(pids[i]))
	}
	if err != nil {
		return backend.Refuse(delegateRemedy, "can't move to a leaf: %v", err)
	}
	return nil
}
