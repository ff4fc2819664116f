package proc

import (
	"bytes"
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// Bits of a task's flags, from the kernel's include/linux/sched.h.
const (
	flagExiting    = 0x4
	flagForkNoExec = 0x40
	flagSignaled   = 0x400
)

// Stat is the part of /proc/PID/stat that memcap uses.
type Stat struct {
	Name    string
	Parent  int
	Threads int
	// Start, in ticks since boot, tells apart processes that had the same pid.
	Start int64
	// Faults counts page faults, the only trace that copy-on-write leaves.
	Faults int64

	state   byte
	flags   int64
	pending int64
}

// Zombie reports whether the whole process has exited. The state alone is the
// first thread's, which may exit before the others.
func (s Stat) Zombie() bool {
	return (s.state == 'Z' || s.state == 'X') && s.Threads <= 1
}

// Dying reports whether the process has exited or is bound to.
func (s Stat) Dying() bool {
	killed := s.pending&(1<<(unix.SIGKILL-1)) != 0 || s.flags&flagSignaled != 0
	return killed || s.Zombie() || s.flags&flagExiting != 0 && s.Threads <= 1
}

// Forked reports whether the process still runs the image it was forked with,
// and so may share anonymous pages with its relatives.
func (s Stat) Forked() bool { return s.flags&flagForkNoExec != 0 }

// Stat reads the state of process pid.
func (r *Reader) Stat(pid int) (Stat, error) {
	return r.statAt(unix.AT_FDCWD, Dir(pid)+"/stat")
}

func (r *Reader) statAt(dir int, path string) (Stat, error) {
	data, err := r.fileAt(dir, path)
	if err != nil {
		return Stat{}, err
	}
	return parseStat(data)
}

func parseStat(data []byte) (Stat, error) {
	// The name may hold anything, brackets and newlines too.
	first, last := bytes.IndexByte(data, '('), bytes.LastIndexByte(data, ')')
	if first < 0 || last < first {
		return Stat{}, errors.New("malformed stat file")
	}
	s := Stat{Name: string(data[first+1 : last])}
	field := 2 // numbered as in proc_pid_stat(5)
	for word := range bytes.FieldsSeq(data[last+1:]) {
		n, _ := Number(word)
		switch field++; field {
		case 3:
			s.state = word[0]
		case 4:
			s.Parent = int(n)
		case 9:
			s.flags = n
		case 10, 12:
			s.Faults += n
		case 20:
			s.Threads = int(n)
		case 22:
			s.Start = n
		case 31:
			s.pending = n
			return s, nil
		}
	}
	return Stat{}, errors.New("short stat file")
}

// ProcessorTime returns the CPU time of process pid, or with 0 the caller's. It
// is far cheaper than a file of /proc, and is not rounded to ticks.
func ProcessorTime(pid int) (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &t) // as clock_getcpuclockid(3) makes the id
	return time.Duration(t.Nano()), err
}

// Stopped reports whether a signal has stopped the process.
func Stopped(pid int) bool {
	stat, err := new(Reader).Stat(pid)
	return err == nil && stat.state == 'T'
}
