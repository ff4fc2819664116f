package keeper

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/internal/pool"
)

func (k *keeper) start(o *order, fds []int) (err error) {
	k.plan = o.Plan
	for _, fd := range o.Withheld {
		_ = unix.Close(fd)
	}
	if len(fds) != len(o.Targets) {
		return &gate.Error{Step: "receive descriptors", Errno: unix.EMFILE}
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	spec := &gate.Spec{
		Path: k.plan.Path, Dir: k.plan.Dir, Args: k.plan.Args, Env: k.plan.Env,
		Files: slices.Repeat([]int{-1}, slices.Max(o.Targets)+1), Group: o.Group, Cgroup: k.plan.Cgroup,
		Rlimits: append(startingFileLimit(), k.plan.Rlimits...), SealRlimits: k.plan.SealRlimits,
		OOMScore: k.oomScore(), Ignored: k.plan.Ignored, Lead: k.plan.Lead, TakeTerminal: k.plan.TakeTerminal,
	}
	for i, target := range o.Targets {
		if target == poolTarget {
			if k.slot, err = pool.Attach(fds[i], k.plan.PoolSlot); err != nil {
				return err
			}
			continue
		}
		if target == witnessTarget {
			spec.Witness = fds[i]
		} else {
			spec.Files[target] = fds[i]
		}
		defer func() { _ = unix.Close(fds[i]) }()
	}
	k.meter.open(&k.plan)
	k.tell(&Note{Kind: noteForking})
	k.began = time.Now()
	k.pid, err = gate.Start(spec, int(k.conn))
	if errors.Is(err, unix.ENOEXEC) && gate.IsScript(fromHere(spec)) { // as execvp does
		spec.Path, spec.Args = "/bin/sh", append([]string{"sh", spec.Path}, spec.Args[1:]...)
		k.pid, err = gate.Start(spec, int(k.conn))
	}
	if err != nil {
		return err
	}
	k.leaveSession(o.Group)
	if k.pidfd, err = unix.PidfdOpen(k.pid, 0); err != nil {
		k.pidfd = -1
	}
	return nil
}

// leaveSession sees that the command's group counts as orphaned, which turns off
// Ctrl-Z, just when the caller's does. A parent in the same session prevents that.
func (k *keeper) leaveSession(callers int) {
	if session, _ := unix.Getsid(0); k.plan.Lead && session != callers {
		return
	}
	// A group's leader may not leave, so it steps through the caller's group.
	if callers != 0 {
		_ = unix.Setpgid(0, callers)
	}
	_, _ = unix.Setsid()
}

// startingFileLimit finds the RLIMIT_NOFILE that Go raised at start-up. Only
// an attempt at exec brings it back.
func startingFileLimit() []gate.Rlimit {
	var raised, was unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &raised) != nil {
		return nil
	}
	_ = syscall.Exec("", nil, nil)
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &was) != nil {
		return nil
	}
	_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &raised)
	return []gate.Rlimit{{Resource: unix.RLIMIT_NOFILE, Soft: was.Cur, Hard: was.Max}}
}

func (k *keeper) oomScore() *int {
	const first, never = 1000, -1000
	if k.plan.RaiseOOMScore {
		return new(first)
	}
	// A command that the kernel may not kill would hang at its ceiling.
	if k.plan.Cgroup != "" {
		if score, _ := cgroupfs.Int("/proc/self", "oom_score_adj"); score == never {
			return new(0)
		}
	}
	return nil
}

// fromHere is the program's path as seen from the keeper's own directory.
func fromHere(spec *gate.Spec) string {
	if spec.Path[0] != '/' && spec.Dir != "" {
		return spec.Dir + "/" + spec.Path
	}
	return spec.Path
}
