package keeper

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
)

// stops keeps the caller stopped for just as long as the command is, whichever
// of the two is continued first.
type stops struct {
	// stoppedBy is zero while the command runs.
	stoppedBy syscall.Signal
	// mirrored is set from a Stopped note to its answer, and changed if the
	// command has been continued in between.
	mirrored, changed bool
}

func (k *keeper) setStopped(by syscall.Signal) {
	k.stoppedBy, k.changed = by, true
}

func (k *keeper) mirrorStop() {
	switch {
	case !k.plan.ReportStops || k.conn < 0:
	case k.stoppedBy != 0 && !k.mirrored && k.killAt.IsZero():
		k.mirrored, k.changed = true, false
		k.tell(&Note{Kind: Stopped, Signal: k.stoppedBy})
	case k.stoppedBy == 0 && k.mirrored && unix.Getppid() == k.caller && proc.Stopped(k.caller):
		_ = unix.Kill(k.caller, unix.SIGCONT)
	}
}

// resume continues the command after the caller, unless one signal did both.
func (k *keeper) resume() {
	k.reap()
	if k.mirrored = false; !k.changed {
		group, _ := unix.Getpgid(k.pid)
		k.signal(unix.SIGCONT, group == k.pid)
	}
}
