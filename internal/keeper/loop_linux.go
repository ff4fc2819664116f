package keeper

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/spawn"
)

const (
	// settleTime lets a process substitution such as >(tee log) finish.
	settleTime = 50 * time.Millisecond
	// leftoverGrace bounds the time from SIGTERM to SIGKILL for leftovers.
	leftoverGrace = 500 * time.Millisecond
	// killPatience bounds the wait for what even SIGKILL does not end: another
	// user's process, or one stuck in the kernel.
	killPatience = 5 * time.Second
	// nestedGrace lets the keeper of a nested run remove its own cgroup.
	nestedGrace = 4 * time.Second
	// letGoDelay spares the shortest runs the cost of letGo.
	letGoDelay = 20 * time.Millisecond
	// busyTick paces the loop when nothing else would wake it.
	busyTick = 5 * time.Millisecond
)

// ending is how far the end of the tree has come. Each time is zero until set.
type ending struct {
	sweepAt   time.Time // end the leftovers
	killAt    time.Time // SIGTERM is out; SIGKILL follows
	giveUpAt  time.Time // SIGKILL is out
	reported  bool      // the Ended note is out
	detached  bool      // the caller has left the background to us
	outlasted bool      // processes were seen after the command
}

func due(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }

// loop runs until the tree is gone.
func (k *keeper) loop() {
	var timeoutAt time.Time
	if k.plan.Timeout > 0 {
		timeoutAt = k.began.Add(k.plan.Timeout)
	}
	sampleAt, letGoAt := time.Now().Add(firstSample), k.began.Add(letGoDelay)
	for {
		alive := k.reap()
		now := time.Now()
		k.mirrorStop()
		if !alive || due(k.giveUpAt, now) {
			k.finish(alive)
			return
		}
		if k.end.Exited && !k.outlasted {
			timeoutAt, k.outlasted = time.Time{}, true
			k.outlived(now)
		}
		switch {
		case !k.giveUpAt.IsZero() || due(k.killAt, now):
			k.killTree() // again and again: it may be forking
		case due(timeoutAt, now):
			timeoutAt, k.end.TimedOut = time.Time{}, true
			k.blame(ForTimeout)
			k.terminate(k.plan.KillAfter)
		case due(k.sweepAt, now):
			k.sweepAt = time.Time{}
			k.end.Leftovers = k.terminate(min(k.plan.KillAfter, leftoverGrace))
		case due(letGoAt, now):
			letGoAt = time.Time{}
			letGo()
		case due(sampleAt, now):
			sampleAt = now.Add(k.sample())
		}

		pause := time.Until(sampleAt)
		for _, t := range []time.Time{timeoutAt, letGoAt, k.sweepAt, k.killAt} {
			if !t.IsZero() {
				pause = min(pause, time.Until(t))
			}
		}
		if !k.giveUpAt.IsZero() {
			pause = busyTick
		} else if k.pidfd < 0 && !k.reported {
			pause = min(pause, busyTick)
		}
		k.sleep(pause)
	}
}

// sleep ends early for an order, the command's exit, a change in the cgroup's
// counters, or a SIGCHLD.
func (k *keeper) sleep(pause time.Duration) {
	fds := [...]unix.PollFd{
		{Fd: int32(k.conn), Events: unix.POLLIN},
		{Fd: int32(k.meter.events), Events: unix.POLLPRI},
		{Fd: int32(k.pidfd), Events: unix.POLLIN},
	}
	timeout := unix.NsecToTimespec(int64(max(pause, 0)))
	if n, _ := unix.Ppoll(fds[:], &timeout, nil); n <= 0 {
		return
	}
	if fds[1].Revents != 0 {
		k.checkCounters()
	}
	if fds[0].Revents != 0 {
		k.obey()
	}
}

func (k *keeper) obey() {
	var o order
	fds, err := k.conn.receive(&o)
	if err != nil {
		k.conn, k.mirrored = -1, false
		if !k.detached {
			k.killTree()
		}
		return
	}
	switch o.Kind {
	case orderSignal:
		k.signal(o.Signal, o.ToGroup)
	case orderCancel:
		k.cancel()
	case orderSync:
		k.checkCounters()
		k.tell(&Note{Kind: Synced})
	case orderResumed:
		k.resume()
	case orderDetach:
		k.detached = true
		letGo()
		linger(fds)
	}
}

// signal reaches the command, or the group that it is in.
func (k *keeper) signal(sig syscall.Signal, toGroup bool) {
	if k.end.Exited { // its pid may be a stranger's by now
		return
	}
	target := k.pid
	if group, err := unix.Getpgid(k.pid); toGroup && err == nil && group > 1 {
		target = -group
	}
	_ = unix.Kill(target, sig)
}

// reap collects the dead, and reports whether any child is left. As the keeper
// is a subreaper, no child means no descendant.
func (k *keeper) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED|unix.WCONTINUED|unix.WALL, nil)
		switch {
		case err == unix.EINTR:
		case err != nil || pid == 0:
			return err == nil
		case pid != k.pid || k.end.Exited:
		case status.Continued():
			k.setStopped(0)
		case status.Stopped():
			k.setStopped(status.StopSignal())
		default:
			k.setStopped(0)
			k.end.Status, k.end.Exited, k.end.Wall = status, true, time.Since(k.began)
			_ = unix.Close(k.pidfd)
			k.pidfd = -1
		}
	}
}

// outlived deals with processes that are still there after the command.
func (k *keeper) outlived(now time.Time) {
	k.checkCounters()
	switch {
	case !k.killAt.IsZero() || !k.giveUpAt.IsZero(): // they are being ended
	case k.plan.KeepBackground:
		k.end.Leftovers, k.end.Lingers = len(proc.Descendants(unix.Getpid())), true
		if k.slot != nil {
			k.slot.Background()
		}
		k.gather()
		k.report()
	default:
		k.sweepAt = now.Add(settleTime)
	}
}

func (k *keeper) cancel() {
	if k.killAt.IsZero() {
		if !k.end.Exited {
			k.blame(ForCancel)
		}
		k.terminate(k.plan.KillAfter)
	}
}

// terminate asks the tree to end, and returns how many processes it asked.
func (k *keeper) terminate(grace time.Duration) int {
	if !k.killAt.IsZero() {
		return 0
	}
	k.killAt = time.Now().Add(grace)
	n := proc.SignalTree(unix.Getpid(), unix.SIGTERM)
	proc.SignalTree(unix.Getpid(), unix.SIGCONT) // or a stopped one would never see it
	if n == 0 {                                  // /proc does not show the tree
		k.signal(unix.SIGTERM, false)
		k.signal(unix.SIGCONT, false)
	}
	return n
}

func (k *keeper) killTree() {
	if k.giveUpAt.IsZero() {
		k.giveUpAt = time.Now().Add(killPatience)
	}
	// The command first, so that it does not act on its children's deaths.
	k.signal(unix.SIGKILL, false)
	if k.plan.Cgroup != "" {
		cgroupfs.Kill(k.plan.Cgroup)
	}
	if time.Until(k.giveUpAt) > killPatience-nestedGrace {
		proc.KillTreeBut(unix.Getpid(), spawn.Name)
	} else {
		proc.SignalTree(unix.Getpid(), unix.SIGKILL)
	}
}

func (k *keeper) finish(survivors bool) {
	if survivors {
		k.end.Warnings = append(k.end.Warnings, describeSurvivors())
	}
	if !k.reported {
		k.gather()
	}
	k.meter.events = -1 // the cgroup is ours to remove now
	if !k.reported {
		k.release()
		k.report()
	}
	// The caller may be stopped yet, or about to hand over output that is
	// still in a pipe.
	for deadline := time.Now().Add(exitDeadline); k.conn >= 0 && (k.mirrored || k.end.Lingers) && time.Now().Before(deadline); {
		k.mirrorStop()
		k.sleep(busyTick)
	}
	k.release()
	relays.Wait()
}

func describeSurvivors() string {
	if err := proc.Usable(); err != nil {
		return fmt.Sprintf("could not find the command's other processes to end them: %v", err)
	}
	return fmt.Sprintf("could not end process %v: it is another user's, or stuck in the kernel", proc.Descendants(unix.Getpid()))
}

func (k *keeper) report() {
	k.reported, k.end.Kind = true, Ended
	if !k.end.Exited {
		k.end.Wall = time.Since(k.began)
	}
	k.tell(&k.end)
}
