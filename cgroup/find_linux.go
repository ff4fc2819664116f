package cgroup

import (
	"context"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/cgroupfs"
)

const delegateRemedy = "run the agent in a unit with Delegate=yes, started with `memcap delegate --` or given DelegateSubgroup="

// subtree is the part of the hierarchy that may be ours.
type subtree struct {
	root string
	// userUnit names the unit if only the user's manager knows whether it is
	// delegated: that manager marks nothing.
	userUnit string
}

// findSubtree returns the root of the caller's unit or cgroup namespace, and
// never anything higher.
func findSubtree(here cgroupfs.Place) (subtree, error) {
	if here.ReadOnly {
		return subtree{}, backend.Refuse("give the container a writable cgroup namespace of its own",
			"%s is mounted read-only", here.Mount)
	}
	unit, below, ofUser := unitOf(here.Path)
	// Without a unit, or with only part of one in sight, it is the mount's root.
	root, inSight := strings.CutSuffix(here.Dir, below)
	if unit == "" || !inSight || !cgroupfs.Within(root, here.Mount) {
		return namespaceRoot(here)
	}
	switch {
	case ofUser:
		return subtree{root, unit}, nil
	case strings.HasPrefix(unit, "user@"):
		return subtree{}, backend.Refuse(delegateRemedy, "%s belongs to the user's manager", unit)
	case marked(root):
		return subtree{root: root}, nil
	}
	return subtree{}, backend.Refuse(delegateRemedy, "%s is not delegated", unit)
}

func namespaceRoot(here cgroupfs.Place) (subtree, error) {
	if isTrueRoot(here.Mount) {
		return subtree{}, backend.Refuse("name a cgroup that is yours with --cgroup-parent",
			"cgroup %s is in no delegated unit and no cgroup namespace", here.Path)
	}
	if unix.Access(here.Mount+"/init.scope", unix.F_OK) == nil {
		return subtree{}, backend.Refuse(delegateRemedy, "the container's own systemd manages %s", here.Mount)
	}
	return subtree{root: here.Mount}, nil
}

// unitOf splits a cgroup's path as systemd does: below the slices comes the
// unit, and below a user's manager the same again. below is the rest.
func unitOf(cgroup string) (unit, below string, ofUser bool) {
	for cgroup != "" {
		name, rest, _ := strings.Cut(cgroup[1:], "/")
		if cgroup = ""; rest != "" {
			cgroup = "/" + rest
		}
		switch path.Ext(name) {
		case ".slice":
			continue
		case ".service", ".scope", ".socket", ".mount", ".swap":
			// A leading underscore escapes a name that a kernel file might have.
			unit, below, ofUser = strings.TrimPrefix(name, "_"), cgroup, unit != ""
			if !ofUser && strings.HasPrefix(unit, "user@") {
				continue
			}
		}
		break
	}
	return unit, below, ofUser
}

// marked reports whether the system's manager has delegated a unit's cgroup.
func marked(dir string) bool {
	if attribute(dir, "user.delegate") == "1" || attribute(dir, "trusted.delegate") == "1" {
		return true
	}
	// Before v251 only root can read the mark, but the manager gives a cgroup
	// to the unit's user only when it delegates it.
	var st unix.Stat_t
	return unix.Stat(dir, &st) == nil && st.Uid != 0 && int(st.Uid) == os.Geteuid()
}

// confirmedFor is an attribute of a user's unit's cgroup. It names the user and
// the unit's invocation for which the manager has said that it is delegated.
const confirmedFor = "user.memcap.delegated"

// confirm asks the user's manager, if it is the one who knows. A yes is kept,
// since asking takes half as long as all the rest of a run.
func (s subtree) confirm(ctx context.Context, ask backend.AskManager) error {
	if s.userUnit == "" {
		return nil
	}
	asker := strconv.Itoa(os.Geteuid()) + " " + os.Getenv("INVOCATION_ID")
	if attribute(s.root, confirmedFor) == asker {
		return nil
	}
	switch delegated, err := ask(ctx, s.userUnit); {
	case err != nil:
		return backend.Refuse("make the user's manager reachable, or name the cgroup with --cgroup-parent",
			"can't tell whether %s is delegated: %v", s.userUnit, err)
	case !delegated:
		return backend.Refuse(delegateRemedy, "%s is not delegated", s.userUnit)
	}
	_ = unix.Setxattr(s.root, confirmedFor, []byte(asker), 0) // or the next run asks again
	return nil
}

// attribute returns a short extended attribute, or nothing.
func attribute(dir, name string) string {
	var value [64]byte
	n, err := unix.Getxattr(dir, name, value[:])
	if err != nil {
		return ""
	}
	return string(value[:n])
}

// usable checks that dir has the memory controller and that we may manage it.
func usable(dir string) error {
	if controllers, _ := cgroupfs.Words(dir, "cgroup.controllers"); !slices.Contains(controllers, "memory") {
		return backend.Refuse("delegate the memory controller to it (Delegate=yes, or +memory in its parent's cgroup.subtree_control)",
			"%s lacks the memory controller", dir)
	}
	for _, name := range []string{"", "/cgroup.procs", "/cgroup.subtree_control"} {
		if unix.Faccessat(unix.AT_FDCWD, dir+name, unix.W_OK, unix.AT_EACCESS) != nil {
			return backend.Refuse(delegateRemedy, "%s is not writable by this user", dir+name)
		}
	}
	return nil
}

// holdsOnly reports whether every process in dir itself is one of pids.
func holdsOnly(dir string, pids []int) bool {
	procs, err := cgroupfs.Procs(dir)
	return err == nil && !slices.ContainsFunc(procs, func(pid int) bool { return !slices.Contains(pids, pid) })
}
