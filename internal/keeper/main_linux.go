package keeper

import (
	"bytes"
	"errors"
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
