package keeper

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/gate"
)

// relays copy the output of kept background processes. They end when the last
// writer has gone and the reader has taken everything, or has gone too.
var relays sync.WaitGroup

// letGo drops what the keeper inherited only to pass on, since someone may be
// waiting for it to close.
func letGo() {
	_ = unix.Chdir("/")
	for _, fd := range gate.Inherited() {
		_ = unix.Close(fd)
	}
}

// linger takes over the caller's relays.
func linger(pairs []int) {
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		from, to := os.NewFile(uintptr(pairs[0]), ""), os.NewFile(uintptr(pairs[1]), "")
		relays.Go(func() {
			_, _ = io.Copy(to, from)
			_, _ = from.Close(), to.Close()
		})
	}
}
