package proc

import (
	"errors"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Usable reports why /proc can't be used to follow processes, or nil if it can.
// A /proc of another pid namespace gives numbers that mean other processes here.
func Usable() error { return usable() }

var usable = sync.OnceValue(func() error {
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return errors.New("/proc is not mounted for this pid namespace")
	}
	if self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc belongs to another pid namespace")
	}
	return nil
})

// hasChildrenFile reports whether the kernel has CONFIG_PROC_CHILDREN.
var hasChildrenFile = sync.OnceValue(func() bool {
	pid := os.Getpid()
	return unix.Access(Dir(pid)+"/task/"+strconv.Itoa(pid)+"/children", unix.F_OK) != unix.ENOENT
})

// Walk calls visit for each descendant of root, zombies included, parents
// first. A process that is forked or orphaned meanwhile may be missed. The
// error is the first that hid part of the tree; the rest is still visited.
func (r *Reader) Walk(root int, visit func(pid int)) error {
	if err := Usable(); err != nil {
		return err
	}
	if hasChildrenFile() {
		return walk(root, r.children, visit)
	}
	return r.walkByScan(root, visit)
}

func walk(root int, children func(int) ([]int, error), visit func(int)) error {
	var first error
	seen := map[int]bool{root: true}
	// Root comes twice: it adopts the children of whatever exits during the walk.
	for range 2 {
		for queue := []int{root}; len(queue) > 0; queue = queue[1:] {
			pids, err := children(queue[0])
			if first == nil && !Vanished(err) {
				first = err
			}
			for _, pid := range pids {
				if !seen[pid] {
					seen[pid] = true
					visit(pid)
					queue = append(queue, pid)
				}
			}
		}
	}
	return first
}

// children lists the children of pid, which the kernel keeps for each thread.
func (r *Reader) children(pid int) ([]int, error) {
	tasks := Dir(pid) + "/task/"
	threads, failure := r.Numbered(tasks)
	var pids []int
	for _, tid := range threads {
		data, err := r.File(tasks + strconv.Itoa(tid) + "/children")
		if err != nil && !Vanished(err) {
			failure = err
		}
		for child, rest := Number(data); child > 0; child, rest = Number(rest) {
			pids = append(pids, int(child))
		}
	}
	return pids, failure
}

// walkByScan reads the parent of every process on the machine.
func (r *Reader) walkByScan(root int, visit func(int)) error {
	pids, err := r.Numbered("/proc")
	if err != nil {
		return err
	}
	children := make(map[int][]int)
	for _, pid := range pids {
		if s, err := r.Stat(pid); err == nil {
			children[s.Parent] = append(children[s.Parent], pid)
		}
	}
	return walk(root, func(pid int) ([]int, error) { return children[pid], nil }, visit)
}

// Descendants returns the live descendants of root, parents first.
func Descendants(root int) []int {
	var pids []int
	for _, p := range new(Reader).family(root) {
		pids = append(pids, p.pid)
	}
	return pids
}

// identity names one process for good.
type identity struct {
	pid   int
	start int64
}

// family identifies the live descendants of root. Each is checked against its
// own record of its parent, in case its pid was reused after it was listed.
func (r *Reader) family(root int) []identity {
	var live []identity
	kin := map[int]bool{root: true}
	_ = r.Walk(root, func(pid int) {
		s, err := r.Stat(pid)
		if err != nil || !kin[s.Parent] {
			return
		}
		kin[pid] = true
		if !s.Zombie() {
			live = append(live, identity{pid, s.Start})
		}
	})
	return live
}
