package watch

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
)

const (
	// maxKept bounds the descriptors kept open. Processes beyond it are read by
	// path, at about three times the cost.
	maxKept = 1024
	// walkEvery is how long the shortcuts in discover may stand in for a full walk.
	walkEvery = 2 * time.Second
)

// tree is the set of live descendants of root. Root is a subreaper, so a
// process that was once found stays a member until it exits.
type tree struct {
	proc.Reader
	root      int
	countSwap bool

	members map[int]*member
	// onExit is told of each member that has exited.
	onExit func(*member)
	// stirred is set by any change, and cleared by an audit.
	stirred bool
	// err is the first failure that hid a process.
	err error

	kept, keepLimit int
	// lastPID is the open file that gives the newest pid, or -1. The pids that
	// follow are what it gave two samples ago, one ago, and before the last walk.
	lastPID               int
	older, newer, covered int
	walked                time.Time
	// ran is the members' processor time when it was last added up.
	ran time.Duration
}

func (t *tree) open() {
	t.members = make(map[int]*member)
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil {
		t.keepLimit = int(min(files.Cur/2, maxKept))
	}
	t.lastPID, _ = proc.Open("/proc/sys/kernel/ns_last_pid")
}

func (t *tree) close() {
	t.shed()
	if t.lastPID >= 0 {
		_ = unix.Close(t.lastPID)
		t.lastPID = -1
	}
}

// shed closes the members' descriptors and keeps none from now on.
func (t *tree) shed() {
	t.keepLimit = 0
	for _, m := range t.members {
		t.release(m)
	}
}

func (t *tree) release(m *member) {
	if m.fd >= 0 {
		_ = unix.Close(m.fd)
		m.fd = -1
		t.kept--
	}
}

// failed notes an error in reading a process, and makes the next sample walk
// the tree again.
func (t *tree) failed(err error) {
	if err == nil || proc.Vanished(err) {
		return
	}
	t.older, t.newer = 0, 0
	if t.kept > 0 && (errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE)) {
		t.shed()
	} else if t.err == nil {
		t.err = err
	}
}

// update refreshes every member and finds the new ones.
func (t *tree) update(now time.Time) {
	t.each(t.refresh)
	t.discover(now)
}

// each calls read for every member, and drops those that have exited.
func (t *tree) each(read func(*member) error) {
	for pid, m := range t.members {
		err := read(m)
		if proc.Vanished(err) {
			t.release(m)
			delete(t.members, pid)
			t.stirred = true
			t.onExit(m)
		}
		t.failed(err)
	}
}

// discover finds new members. Pids are handed out in order, so while few
// processes start on the machine it is cheaper to look at those than to walk
// the tree. Each pid is tried in two samples, since a process gets its pid
// before it appears in /proc.
func (t *tree) discover(now time.Time) {
	from, last := t.older, 0
	if t.lastPID >= 0 {
		data, _ := t.Line(t.lastPID)
		n, _ := proc.Number(data)
		last = int(n)
	}
	walkedLately := now.Sub(t.walked) < walkEvery
	if from != 0 && from != last && walkedLately && t.slept() {
		return
	}
	t.older, t.newer = t.newer, last
	few := 0 < from && from <= last && last-from <= 2*len(t.members)+8
	if few && (t.covered == last || walkedLately) {
		for pid := from + 1; pid <= last; pid++ {
			t.admit(pid, true)
		}
		return
	}
	t.walked, t.covered = now, from
	t.failed(t.Walk(t.root, func(pid int) { t.admit(pid, false) }))
}

// slept reports whether no member has run since the last call. Then none has
// forked, however busy the rest of the machine is.
func (t *tree) slept() bool {
	var total time.Duration
	for pid := range t.members {
		used, err := proc.ProcessorTime(pid)
		if err != nil {
			return false
		}
		total += used
	}
	same := total == t.ran && total > 0
	t.ran = total
	return same
}

// admit makes pid a member if its parent is one. A guessed pid may be a
// thread's, or a stranger's that we may not read.
func (t *tree) admit(pid int, guessed bool) {
	if t.members[pid] != nil {
		return
	}
	stat, err := t.Stat(pid)
	if err != nil {
		if !guessed || !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EACCES) {
			t.failed(err)
		}
		return
	}
	if stat.Zombie() || stat.Parent != t.root && t.members[stat.Parent] == nil {
		return
	}
	m := &member{pid: pid, stat: stat, dir: proc.Dir(pid), fd: -1}
	if guessed {
		status, err := t.File(m.dir + "/status")
		value, _ := proc.Value(status, "Tgid:")
		if leader, _ := proc.Number(value); int(leader) != pid {
			t.failed(err)
			return
		}
	}
	if t.kept < t.keepLimit {
		if m.fd, _ = proc.Open(m.dir + "/statm"); m.fd >= 0 {
			t.kept++
		}
	}
	if err := t.refresh(m); err != nil {
		t.failed(err)
		t.release(m)
		return
	}
	if m.stat.Forked() {
		m.borrowed = m.anon // until an audit says otherwise
	}
	t.members[pid] = m
}
