package cgroup

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/cgroupfs"
)

// New returns the backend for a caller that is at here. It makes its cgroups in
// parent or, if that is empty, in the subtree delegated to the caller.
func New(here cgroupfs.Place, parent string, ask backend.AskManager) backend.Backend {
	return &delegated{here, parent, ask}
}

type delegated struct {
	here   cgroupfs.Place
	parent string
	ask    backend.AskManager
}

func (d *delegated) Prepare(ctx context.Context, req *backend.Request) (setup *backend.Setup, err error) {
	var parent string
	if d.parent != "" {
		parent, err = d.named(req)
		if refusal, ok := errors.AsType[*backend.Unavailable](err); ok {
			refusal.Misuse = true
		}
	} else {
		parent, err = d.find(ctx, req)
	}
	if err != nil {
		return nil, err
	}
	clamped, warnings, err := req.Leave(d.here, parent)
	if err != nil {
		return nil, err
	}
	undo := func() {}
	if parent == d.here.Dir && !isTrueRoot(parent) {
		if undo, err = stepAside(parent, req.Movable); err != nil {
			return nil, err
		}
	}
	if setup, err = create(parent, req.Pools, clamped); err != nil {
		undo()
		return nil, err
	}
	setup.Undo = undo
	setup.Warnings = append(warnings, setup.Warnings...)
	return setup, nil
}

// find picks the delegated cgroup that memcap is alone in, or else the root of
// the delegated subtree if that holds no process.
func (d *delegated) find(ctx context.Context, req *backend.Request) (string, error) {
	tree, err := findSubtree(d.here)
	if err != nil {
		return "", err
	}
	parent := tree.root
	// A pool's runs must meet in one place, which a leaf is not.
	if holdsOnly(d.here.Dir, req.Movable) && (len(req.Pools) == 0 || !holdsOnly(parent, nil)) {
		parent = d.here.Dir
	} else if !holdsOnly(parent, nil) {
		return "", backend.Refuse(delegateRemedy, "%s holds other processes, so it can't have children with limits", parent)
	}
	if err := usable(parent); err != nil {
		// A leaf has the memory controller only once the root has enabled it.
		if parent == tree.root || !holdsOnly(tree.root, nil) || usable(tree.root) != nil {
			return "", err
		}
		parent = tree.root
	}
	return parent, tree.confirm(ctx, d.ask)
}

// named checks the parent that the user gave, as a directory or as a cgroup's
// path from /proc/self/cgroup.
func (d *delegated) named(req *backend.Request) (string, error) {
	const remedy = "give --cgroup-parent an existing cgroup v2 directory that holds no process"
	for _, name := range []string{d.parent, d.here.Mount + "/" + strings.TrimPrefix(d.parent, "/")} {
		dir, err := filepath.Abs(name)
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		var fs unix.Statfs_t
		if err != nil || unix.Statfs(dir, &fs) != nil || fs.Type != unix.CGROUP2_SUPER_MAGIC {
			continue
		}
		if !holdsOnly(dir, req.Movable) && !isTrueRoot(dir) {
			return "", backend.Refuse(remedy, "%s holds other processes", dir)
		}
		return dir, usable(dir)
	}
	return "", backend.Refuse(remedy, "%q is not a cgroup v2 directory", d.parent)
}

// isTrueRoot reports whether dir is the machine's root cgroup, which alone may
// hold both processes and children with limits.
func isTrueRoot(dir string) bool { return unix.Access(dir+"/cgroup.type", unix.F_OK) != nil }
