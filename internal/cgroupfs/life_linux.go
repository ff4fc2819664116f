package cgroupfs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Counts are the OOM counters of one cgroup.
type Counts struct {
	LocalOOM, OOM, Kills, OOMDKills int64
}

// ReadCounts reports false if the cgroup is gone.
func ReadCounts(dir string) (c Counts, ok bool) {
	events, err := Read(dir, "memory.events")
	if err != nil {
		return c, false
	}
	c.OOM, _ = Field(events, "oom")
	if c.Kills, ok = Field(events, "oom_kill"); c.OOM > 0 {
		c.LocalOOM = LocalOOM(dir)
	}
	var value [24]byte
	if n, err := unix.Getxattr(dir, "user.oomd_kill", value[:]); err == nil {
		c.OOMDKills, _ = strconv.ParseInt(string(value[:n]), 10, 64)
	}
	return c, ok
}

// LocalOOM counts how often the cgroup's own limit was hit.
func LocalOOM(dir string) int64 {
	events, err := Read(dir, "memory.events.local")
	if err != nil { // before Linux 5.2, memory.events was local
		events, _ = Read(dir, "memory.events")
	}
	n, _ := Field(events, "oom")
	return n
}

// Procs lists the processes in the cgroup itself. One from a pid namespace
// that we can't see into is listed as 0.
func Procs(dir string) ([]int, error) {
	words, err := Words(dir, "cgroup.procs")
	pids := make([]int, len(words))
	for i, word := range words {
		pids[i], _ = strconv.Atoi(word)
	}
	return pids, err
}

// Kill sends SIGKILL to all in and below the cgroup, and does not wait.
func Kill(dir string) {
	if Write(dir, "cgroup.kill", "1") == nil {
		return
	}
	// Before Linux 5.14. A pid counts only if it is still listed once pinned.
	pids, _ := Procs(dir)
	var pinned []*os.Process
	for _, pid := range pids {
		if p, err := os.FindProcess(pid); pid > 0 && err == nil {
			pinned = append(pinned, p)
		}
	}
	pids, _ = Procs(dir)
	for _, p := range pinned {
		if slices.Contains(pids, p.Pid) {
			_ = p.Kill()
		}
		_ = p.Release()
	}
	for _, child := range children(dir) {
		Kill(child)
	}
}

// Destroy kills what is left in the cgroup and removes it, with any below it.
func Destroy(dir string, patience time.Duration) error {
	deadline := time.Now().Add(patience)
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		err := remove(dir)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return &os.PathError{Op: "remove", Path: dir, Err: err}
		}
		Kill(dir)
		time.Sleep(pause)
	}
}

func remove(dir string) error {
	if err := unix.Rmdir(dir); err != unix.EBUSY {
		return err
	}
	for _, child := range children(dir) {
		_ = remove(child)
	}
	return unix.Rmdir(dir)
}

func children(dir string) (dirs []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			dirs = append(dirs, dir+"/"+e.Name())
		}
	}
	return dirs
}
