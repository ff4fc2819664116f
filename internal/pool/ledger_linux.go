package pool

import (
	"bytes"
	"fmt"
	"math"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The ledger has no mutex, since its holder could be stopped or killed. A slot
// is written by the run that holds an open file description's lock on the byte
// of that number, which the kernel drops when the run's last process dies. A
// decision on a copy of the table stands only if a counter has not moved since.
// A file of zeros is an empty ledger, and after a reboot no slot is locked.

const (
	ledgerFile  = "ledger"
	ledgerMagic = 0x31_67_64_6c_70_61_63_6d // "mcapldg1" on a little-endian machine
	sharedDir   = "/dev/shm"

	maxRuns = 1024

	// sweepEvery bounds the time for which a dead run's slot counts.
	sweepEvery = 200 * time.Millisecond
	// silence is the age at which a report is taken for a stopped process's.
	silence = time.Second
)

type table struct {
	magic   atomic.Uint64
	tickets atomic.Uint64
	// admissions and kills are the counters that make decisions exclusive.
	admissions, kills atomic.Uint64
	swept             atomic.Int64
	// reach is one past the highest slot ever used.
	reach atomic.Uint32
	_     [84]byte

	slots   [maxRuns]slot
	pools   [nodes]budget
	labels  [maxRuns]label
	keepers [maxRuns]identity
}

// A slot holds the part of a run that every scan reads.
type slot struct {
	state atomic.Uint32
	// bell is the futex that a waiting run sleeps on.
	bell                  atomic.Uint32
	ticket, route, holder atomic.Uint64
	// reserve is negative for a run outside the queue, and use before the first
	// sample.
	reserve, use   atomic.Int64
	seen           atomic.Int64
	inside, ending atomic.Uint32
}

type budget struct {
	limit             atomic.Int64
	served, servedOwn atomic.Uint64
	verdicts          [13]atomic.Int64
}

// A label holds the rest of a run.
type label struct {
	// cancel is the ticket of a run to cancel, so it can't hit the next tenant.
	cancel atomic.Uint64
	since  atomic.Int64
	limit  int64
	// pid is set last of what is known at the start: backend and cgroup.
	pid     atomic.Int64
	id      [32]byte
	pool    [64]byte
	program [maxProgram]byte
	backend [16]byte
	cgroup  [816]byte
}

const ledgerSize = int64(unsafe.Sizeof(table{}))

// A ledger is one mapping of the table, through a file description of its own.
type ledger struct {
	*table
	fd  int
	mem []byte
	// own is the slot that this description has locked, or -1.
	own int
}

func (l *ledger) setLock(i int, kind int16) error {
	return unix.FcntlFlock(uintptr(l.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: int64(i), Len: 1})
}

// claim locks the lowest free slot, which keeps scans short.
func (l *ledger) claim() error {
	for range 2 {
		for i := range l.slots {
			if l.slots[i].state.Load() != free {
				continue
			}
			if err := l.setLock(i, unix.F_WRLCK); err == unix.EAGAIN || err == unix.EACCES {
				continue
			} else if err != nil {
				return fmt.Errorf("lock the pools' ledger: %w", err)
			}
			l.own = i
			l.slots[i].state.Store(free)
			for reach := l.reach.Load(); reach <= uint32(i); reach = l.reach.Load() {
				l.reach.CompareAndSwap(reach, uint32(i+1))
			}
			return nil
		}
		l.sweep()
	}
	return fmt.Errorf("%d runs are in this user's pools, which is the most there can be: retry later", maxRuns)
}

func (l *ledger) used() []slot { return l.slots[:min(maxRuns, l.reach.Load())] }

// sweep frees the slots of dead runs. It takes a system call for each run, so it
// is left out where a stale slot would change nothing.
func (l *ledger) sweep() {
	l.swept.Store(now())
	for i := range l.used() {
		if i != l.own && l.slots[i].state.Load() != free && l.setLock(i, unix.F_WRLCK) == nil {
			l.slots[i].state.Store(free)
			_ = l.setLock(i, unix.F_UNLCK)
		}
	}
}

// patrol sweeps and wakes the queue, unless another process has just done so.
func (l *ledger) patrol() {
	last, t := l.swept.Load(), now()
	if time.Duration(t-last).Abs() >= sweepEvery && l.swept.CompareAndSwap(last, t) {
		l.sweep()
		l.wake()
	}
}

// snapshot copies the slots in use, into entries if that has room.
func (l *ledger) snapshot(entries []entry) []entry {
	used, t := l.used(), now()
	if entries = entries[:0]; cap(entries) < len(used) {
		entries = make([]entry, 0, len(used))
	}
	for i := range used {
		s := &used[i]
		if state := s.state.Load(); state != free {
			reserve := s.reserve.Load()
			entries = append(entries, entry{
				slot: i, state: state, ticket: s.ticket.Load(),
				route: route(s.route.Load()), inside: int(s.inside.Load() % (maxDepth + 1)),
				reserve: max(0, reserve), unqueued: reserve < 0, use: max(0, s.use.Load()), holder: s.holder.Load(),
				ending: s.ending.Load() != 0, silent: time.Duration(t-s.seen.Load()) > silence,
			})
		}
	}
	return entries
}

// limit treats a pool that was removed under a run as endless.
func (t *table) limit(n node) int64 {
	if limit := t.pools[n].limit.Load(); limit > 0 {
		return limit
	}
	return math.MaxInt64
}

func (t *table) served(n node, own bool) uint64 {
	if own {
		return t.pools[n].servedOwn.Load()
	}
	return t.pools[n].served.Load()
}

// adopt copies limits from the definitions, and reports whether any changed.
func (t *table) adopt(defs definitions) (changed bool) {
	for _, d := range defs {
		if limit := &t.pools[d.node].limit; limit.Load() != d.Limit {
			limit.Store(d.Limit)
			changed = true
		}
	}
	return changed
}

// wake rouses just those waiting runs that can start.
func (l *ledger) wake() {
	for i := range l.used() {
		if l.slots[i].state.Load() == waiting {
			for _, i := range admissible(l.snapshot(nil), l) {
				l.slots[i].ring()
			}
			return
		}
	}
}

// vacate frees the caller's slot. Its lock keeps the next tenant out until host
// and keeper have both let go, so each of them may do this.
func (l *ledger) vacate() {
	if l.slots[l.own].state.Swap(free) != free {
		l.wake()
	}
}

func (l *ledger) canceled() bool {
	return l.labels[l.own].cancel.Load() == l.slots[l.own].ticket.Load()
}

const futexWait, futexWake = 0, 1

func (s *slot) ring() {
	s.bell.Add(1)
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&s.bell)), futexWake, 1, 0, 0, 0)
}

// sleep returns when the bell no longer reads rung, after d, or on a signal.
func (s *slot) sleep(rung uint32, d time.Duration) {
	timeout := unix.NsecToTimespec(int64(max(0, d)))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&s.bell)), futexWait, uintptr(rung), uintptr(unsafe.Pointer(&timeout)), 0, 0)
}

// now reads a clock that all processes share and nobody sets.
func now() int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t)
	return t.Nano()
}

func setText(field []byte, s string) { clear(field[copy(field, s):]) }

func text(field []byte) string {
	s, _, _ := bytes.Cut(field, []byte{0})
	return string(s)
}
