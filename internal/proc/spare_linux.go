package proc

import (
	"bytes"
	"slices"

	"golang.org/x/sys/unix"
)

// KillTreeBut sends SIGKILL to each descendant of root whose first argument is
// not name.
func KillTreeBut(root int, name string) {
	var r Reader
	r.signalAll(unix.SIGKILL, func() []identity {
		return slices.DeleteFunc(r.family(root), func(p identity) bool {
			args, _ := r.File(Dir(p.pid) + "/cmdline")
			return bytes.HasPrefix(args, []byte(name+"\x00"))
		})
	})
}
