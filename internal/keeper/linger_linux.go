package keeper

import (
	"io"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// relays copy the output of kept background processes. They end when the last
// writer has gone and the reader has taken everything, or has gone too.
var relays sync.WaitGroup

// linger takes over the caller's relays, and lets go of all else that the
// keeper inherited, which someone may be waiting on.
func linger(pairs []int) {
	_ = unix.Chdir("/")
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, e := range entries {
		fd, _ := strconv.Atoi(e.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		from, to := os.NewFile(uintptr(pairs[0]), ""), os.NewFile(uintptr(pairs[1]), "")
		relays.Go(func() {
			_, _ = io.Copy(to, from)
			_, _ = from.Close(), to.Close()
		})
	}
}
