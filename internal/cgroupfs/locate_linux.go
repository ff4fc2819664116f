package cgroupfs

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Place is where a process sits in the hierarchy that has the memory controller.
type Place struct {
	// Mount is the highest directory in sight, and Dir the process's own.
	Mount, Dir string
	// Path is the cgroup as the kernel names it, from the namespace's root.
	Path string
	// V1 is set if the memory controller is bound to cgroup v1.
	V1       bool
	ReadOnly bool
}

// Locate finds the cgroup of process pid, or with 0 the caller's.
func Locate(pid int) (Place, error) {
	dir := "/proc/self"
	if pid != 0 {
		dir = "/proc/" + strconv.Itoa(pid)
	}
	groups, err := Read(dir, "cgroup")
	if err != nil {
		return Place{}, err
	}
	mounts, err := Read("/proc/self", "mountinfo")
	if err != nil {
		return Place{}, err
	}
	return locate(string(groups), string(mounts))
}

func locate(groups, mounts string) (Place, error) {
	var p Place
	for line := range strings.Lines(groups) {
		f := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(f) != 3 {
			continue
		}
		if hasWord(f[1], "memory") {
			p.Path, p.V1 = f[2], true
			break
		}
		if f[0] == "0" {
			p.Path = f[2]
		}
	}
	if p.Path == "" {
		return p, errors.New("this process is in no cgroup")
	}
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - cgroup")
		if after == "" {
			continue
		}
		mount, super := strings.Fields(before), strings.Fields("cgroup"+after)
		if len(mount) < 6 || len(super) < 3 {
			continue
		}
		if p.V1 != (super[0] == "cgroup") || p.V1 && !hasWord(super[2], "memory") {
			continue
		}
		// Without a cgroup namespace, a container's mount shows only a subtree.
		root := unescape(mount[3])
		if !Within(p.Path, root) || slices.Contains(strings.Split(p.Path[len(root):], "/"), "..") {
			continue
		}
		// A later mount at the same point covers the earlier one.
		if point := unescape(mount[4]); p.Mount == "" || p.Mount == point {
			p.Mount, p.Dir = point, path.Join(point, p.Path[len(root):])
			p.ReadOnly = hasWord(mount[5], "ro") || hasWord(super[2], "ro")
		}
	}
	if p.Mount == "" {
		return p, fmt.Errorf("cgroup %s is not mounted here", p.Path)
	}
	return p, nil
}

// Up yields the process's directory and each one above it, as far as the mount.
func (p Place) Up() iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := p.Dir; yield(dir) && len(dir) > len(p.Mount); {
			dir = path.Dir(dir)
		}
	}
}

// Within reports whether dir is root or lies below it.
func Within(dir, root string) bool {
	return root == "/" || dir == root || strings.HasPrefix(dir, root+"/")
}

func hasWord(list, word string) bool {
	return slices.Contains(strings.Split(list, ","), word)
}

// unescape undoes the octal escapes of mountinfo.
func unescape(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(s)
}

// At returns the place of another directory in the same mount.
func (p Place) At(dir string) Place {
	root := strings.TrimSuffix(p.Path, strings.TrimPrefix(p.Dir, p.Mount))
	p.Dir, p.Path = dir, path.Join("/", root, strings.TrimPrefix(dir, p.Mount))
	return p
}
