package watch

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
)

// statm is the start of /proc/PID/statm, in pages: the cheapest figures that
// the kernel has, read to learn whether a process changed at all.
type statm struct{ size, resident, shared int64 }

// member is one live process of the tree.
type member struct {
	pid  int
	stat proc.Stat
	// dir holds the memory files: the process's directory, or a thread's once
	// the first thread has exited.
	dir string
	// fd is dir's statm, kept open, or -1.
	fd    int
	statm statm

	// anon includes page tables, and swapped pages where they count.
	anon, shmem, swapped int64
	peakSpace            int64
	// borrowed is the part of anon that other processes answer for, and lazy
	// the part given up with MADV_FREE. Both date from the last audit.
	borrowed, lazy int64
	// peak is the most that size has been.
	peak int64
	// doomed is set once the process was killed, and its memory is as good as free.
	doomed bool
}

// size is what the process would hold if it were alone.
func (m *member) size() int64 { return max(m.anon-m.lazy, 0) + m.shmem }

// space is the size of the address space.
func (m *member) space() int64 { return m.statm.size * pageSize() }

func (m *member) process(bytes int64) Process {
	return Process{PID: m.pid, Name: m.stat.Name, Bytes: bytes, start: m.stat.Start}
}

func (t *tree) readStatm(m *member) (statm, error) {
	var data []byte
	var err error
	if m.fd >= 0 {
		data, err = t.Line(m.fd)
	} else {
		data, err = t.File(m.dir + "/statm")
	}
	var s statm
	s.size, data = proc.Number(data)
	s.resident, data = proc.Number(data)
	s.shared, _ = proc.Number(data)
	return s, err
}

// refresh brings m up to date. For a process that has exited, the error
// satisfies proc.Vanished.
func (t *tree) refresh(m *member) error {
	s, err := t.readStatm(m)
	if s.size == 0 && (err == nil || proc.Vanished(err)) {
		s, err = t.followThread(m)
	}
	if err != nil || s == m.statm {
		return err
	}
	if err := t.readStat(m); err != nil {
		return err
	}
	status, err := t.File(m.dir + "/status")
	if err != nil {
		return err
	}
	anon, ok := proc.Bytes(status, "RssAnon:")
	if !ok {
		// Emulated kernels, such as gVisor, give only the total.
		if anon, ok = proc.Bytes(status, "VmRSS:"); !ok {
			return nil // it is exiting, which the next sample will see
		}
	}
	tables, _ := proc.Bytes(status, "VmPTE:")
	if t.countSwap {
		m.swapped, _ = proc.Bytes(status, "VmSwap:")
	}
	m.shmem, _ = proc.Bytes(status, "RssShmem:")
	m.peakSpace, _ = proc.Bytes(status, "VmPeak:")
	m.anon, m.statm = anon+tables+m.swapped, s
	m.borrowed, m.lazy = min(m.borrowed, m.anon), min(m.lazy, m.anon)
	m.peak = max(m.peak, m.size())
	t.stirred = true
	return nil
}

func (t *tree) readStat(m *member) error {
	stat, err := t.Stat(m.pid)
	if err != nil {
		return err
	}
	if stat.Start != m.stat.Start {
		return unix.ESRCH
	}
	if m.stat.Forked() && !stat.Forked() {
		m.borrowed, m.lazy, m.peak = 0, 0, 0
	}
	t.stirred = t.stirred || stat.Faults != m.stat.Faults
	m.stat = stat
	return nil
}

// followThread looks for a thread that still has the process's memory. The
// process's own files show none once its first thread has exited.
func (t *tree) followThread(m *member) (statm, error) {
	t.release(m)
	tasks := proc.Dir(m.pid) + "/task/"
	threads, err := t.Numbered(tasks)
	if err != nil {
		return statm{}, err
	}
	for _, tid := range threads {
		m.dir = tasks + strconv.Itoa(tid)
		if s, err := t.readStatm(m); s.size > 0 || err != nil && !proc.Vanished(err) {
			return s, err
		}
	}
	return statm{}, unix.ESRCH
}
