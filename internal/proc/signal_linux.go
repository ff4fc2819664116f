package proc

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// killRounds bounds the chase after a tree that forks while it is killed.
const killRounds = 16

// Signal sends sig to the process that has this pid and [Stat.Start]. If that
// process is gone the error satisfies [Vanished], whoever has the pid now.
func Signal(pid int, start int64, sig syscall.Signal) error {
	return new(Reader).signal(identity{pid, start}, sig, sendByDescriptor)
}

func sendByDescriptor(fd int, sig syscall.Signal) error {
	return unix.PidfdSendSignal(fd, sig, nil, 0)
}

func (r *Reader) signal(p identity, sig syscall.Signal, send func(int, syscall.Signal) error) error {
	// The directory stays bound to the process it was opened for, and serves as a pidfd.
	dir, err := open(unix.AT_FDCWD, Dir(p.pid), unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(dir) }()
	s, err := r.statAt(dir, "stat")
	if err != nil {
		return err
	}
	if s.Start != p.start {
		return unix.ESRCH
	}
	if err := send(dir, sig); err == nil || err == unix.ESRCH {
		return err
	}
	// Before Linux 5.1, or under seccomp. To hit a stranger now, the machine
	// would have to go through all its pids since the check above.
	return unix.Kill(p.pid, sig)
}

// SignalTree sends sig once to each descendant of root, and returns how many
// got it. SIGKILL also reaches those that are forked meanwhile; other signals
// don't, since what a process starts in order to shut down must be let run.
func SignalTree(root int, sig syscall.Signal) int {
	var r Reader
	return r.signalAll(sig, func() []identity { return r.family(root) })
}

// signalAll lists before it signals, because a parent's death moves its children.
func (r *Reader) signalAll(sig syscall.Signal, list func() []identity) int {
	count := 0
	tried := make(map[identity]bool)
	for range killRounds {
		before := len(tried)
		for _, p := range list() {
			if tried[p] {
				continue
			}
			tried[p] = true
			if r.signal(p, sig, sendByDescriptor) == nil {
				count++
			}
		}
		if sig != unix.SIGKILL || len(tried) == before {
			break
		}
	}
	return count
}

// KillMarked kills each process that was started with id in the
// colon-separated list of its variable name, and that process's descendants.
// It returns how many, and spares the caller. It reads the whole of /proc, so
// it is the last resort for a tree whose subreaper has died.
func KillMarked(name, id string) int {
	if id == "" || Usable() != nil {
		return 0
	}
	var r Reader
	return r.signalAll(unix.SIGKILL, func() []identity { return r.marked(name, id) })
}

func (r *Reader) marked(name, id string) []identity {
	var found []identity
	listed := make(map[int]bool)
	pids, _ := r.Numbered("/proc")
	for _, pid := range pids {
		if listed[pid] {
			continue
		}
		// Identity comes first: if the pid changes hands, the signal goes nowhere.
		s, err := r.Stat(pid)
		if err != nil || s.Zombie() {
			continue
		}
		if environ, _ := r.File(Dir(pid) + "/environ"); !hasMark(environ, name, id) {
			continue
		}
		for _, p := range append([]identity{{pid, s.Start}}, r.family(pid)...) {
			listed[p.pid] = true
			if p.pid != os.Getpid() {
				found = append(found, p)
			}
		}
	}
	return found
}

func hasMark(environ []byte, name, id string) bool {
	prefix := []byte(name + "=")
	for entry := range bytes.SplitSeq(environ, []byte{0}) {
		if list, ok := bytes.CutPrefix(entry, prefix); ok {
			return slices.Contains(strings.Split(string(list), ":"), id)
		}
	}
	return false
}
