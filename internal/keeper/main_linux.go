package keeper

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/internal/pool"
	"github.com/memcap/memcap/internal/sigset"
	"github.com/memcap/memcap/internal/spawn"
)

// During init the goroutine is locked to the main thread, which lives as long
// as the process, as the command's parent-death signal requires.
func init() {
	if len(os.Args) == 0 || os.Args[0] != spawn.Name {
		return
	}
	// A set-id host must not run commands for whoever gives it this name.
	if len(os.Args) != 2 || os.Args[1] != spawn.Protocol || setID() {
		syscall.Exit(125)
	}
	k := &keeper{conn: 0, caller: unix.Getppid(), pidfd: -1}
	k.serve()
	syscall.Exit(0)
}

func setID() bool {
	const atSecure = 23
	aux, _ := unix.Auxv()
	return slices.ContainsFunc(aux, func(pair [2]uintptr) bool { return pair[0] == atSecure && pair[1] != 0 })
}

// keeper is the state of the keeper process. One thread does all its work, so
// it needs no more when the machine has none to give.
type keeper struct {
	conn   socket // negative once the caller has gone
	caller int
	plan   Plan
	claims []string
	slot   *pool.Slot

	pid, pidfd int
	began      time.Time
	end        Note // filled as the run goes
	meter      meter
	ending
	stops
}

func (k *keeper) serve() {
	// It ends with the command, whatever its unit or session is sent.
	for _, sig := range []syscall.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGPIPE, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU,
	} {
		sigset.Swap(sig, &sigset.Ignore)
	}
	_ = unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(&[]byte(spawn.Name + "\x00")[0])), 0, 0, 0)
	defer k.release()
	for unit := ""; ; {
		var o order
		fds, err := k.conn.receive(&o)
		if err != nil {
			awaitMove(unit)
			return
		}
		if o.Kind == orderExpect {
			unit = o.Unit
			continue
		}
		if o.Kind == orderClaim {
			k.claims = append(k.claims, o.Plan.Cgroup)
			continue
		}
		if err := k.start(&o, fds); err != nil {
			note := Note{Kind: noteFailed, Error: err.Error()}
			if e, ok := errors.AsType[*gate.Error](err); ok {
				note.Step, note.Errno = e.Step, e.Errno
			}
			k.tell(&note)
			return
		}
		k.tell(&Note{Kind: noteStarted, PID: k.pid})
		k.loop()
		return
	}
}

// awaitMove stays for a request that a dead caller may have sent to systemd.
func awaitMove(unit string) {
	const step, patience = 50 * time.Millisecond, 3 * time.Second
	for deadline := time.Now().Add(patience); unit != "" && time.Now().Before(deadline); {
		if groups, _ := cgroupfs.Read("/proc/self", "cgroup"); bytes.Contains(groups, []byte(unit)) {
			unit = "" // and one more step, for its job to end
		}
		time.Sleep(step)
	}
}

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
		spec.Files[target] = fds[i]
		defer func() { _ = unix.Close(fds[i]) }()
	}
	k.meter.open(&k.plan)
	k.tell(&Note{Kind: noteForking})
	k.began = time.Now()
	k.pid, err = gate.Start(spec, int(k.conn))
	if errors.Is(err, unix.ENOEXEC) && isText(spec) { // as execvp does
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

func isText(spec *gate.Spec) bool {
	path := spec.Path
	if path[0] != '/' && spec.Dir != "" {
		path = spec.Dir + "/" + path
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	head := make([]byte, 128)
	n, _ := f.Read(head)
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	return !bytes.Contains(line, []byte{0})
}

func (k *keeper) tell(note *Note) {
	if k.conn >= 0 {
		_ = k.conn.send(note) // a caller that has gone shows as a hang-up
	}
}

// release removes the run's cgroup and frees its place in the pool.
func (k *keeper) release() {
	for _, dir := range k.claims {
		if err := cgroupfs.Destroy(dir, killPatience); err != nil {
			k.end.Warnings = append(k.end.Warnings, "left behind: "+err.Error())
		}
		pool.Leave(dir)
	}
	k.claims = nil
	if k.slot != nil {
		k.slot.Release()
		k.slot = nil
	}
}
