package foreground

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/sigset"
)

// OnEnding serves a wait that comes before there is a [Proxy]. Until stop, it
// calls f if a signal comes that is not ignored and would end this process.
// Stop returns that signal, or zero.
func OnEnding(f func()) (stop func() syscall.Signal) {
	signals, got := make(chan os.Signal, 1), make(chan syscall.Signal, 1)
	ignored := sigset.Ignored()
	for _, sig := range common {
		if ends(sig) && !ignored.Has(sig) {
			signal.Notify(signals, sig)
		}
	}
	go func() {
		sig, _ := (<-signals).(syscall.Signal)
		if got <- sig; sig != 0 {
			f()
		}
	}()
	return func() syscall.Signal {
		if len(got) > 0 {
			// It may come twice, as from timeout(1), and a report is still due.
			time.AfterFunc(mergeWindow, func() { signal.Stop(signals) })
		} else {
			signal.Stop(signals)
			close(signals)
		}
		sig := <-got
		interrupted.Store(sig == unix.SIGINT)
		return sig
	}
}
