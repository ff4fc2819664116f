package proc

import (
	"slices"

	"golang.org/x/sys/unix"
)

// KillTreeBut sends SIGKILL to each descendant of root that has another name.
func KillTreeBut(root int, name string) {
	var r Reader
	r.signalAll(unix.SIGKILL, func() []identity {
		return slices.DeleteFunc(r.family(root), func(p identity) bool {
			s, err := r.Stat(p.pid)
			return err == nil && s.Name == name
		})
	})
}
