package supervisor_test

import (
	"context"
	"flag"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/supervisor"
)

var loadRuns = flag.Int("runs", 300, "how many runs TestLoad makes")

type usage struct{ files, goroutines int }

func inUse() usage {
	files, _ := os.ReadDir("/proc/self/fd")
	return usage{len(files), runtime.NumGoroutine()}
}

// oneOfEach runs the nth of a cycle of ways to end.
func oneOfEach(t *testing.T, n int) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd, want := capped("true"), classify.OK
	switch n % 10 {
	case 1:
		cmd, want = capped("cat; exit 3"), classify.Failed
		cmd.Stdin, cmd.MaxOutput = strings.NewReader("text"), 1000
	case 2:
		cmd, want = capped(oneLargeAllocation), classify.OOM
	case 3:
		cmd, want = capped("exec sleep 600"), classify.Timeout
		cmd.Timeout = time.Millisecond
	case 4:
		cmd, want = capped("exec sleep 600"), classify.Canceled
		cmd.OnEvent = func(supervisor.Event) { cancel() }
	case 5:
		cmd = capped("sleep 600 &")
	case 6:
		cmd = capped("sleep 0.05 &")
		cmd.KeepBackground = true
	case 7:
		cmd.Args, want = []string{"/no/such/program"}, classify.NotStarted
	case 8:
		cmd = capped("echo a; echo b >&2")
		cmd.Session = true
	}
	if res, err := cmd.Run(ctx); res.Verdict != want {
		t.Errorf("run %d: got %+v, %v; want %s", n, res, err, want)
	}
}

func TestLoad(t *testing.T) {
	oneOfEach(t, 1) // the runtime opens its poller once
	before, began := inUse(), time.Now()
	next := make(chan int)
	var workers sync.WaitGroup
	for range 100 {
		workers.Go(func() {
			for n := range next {
				oneOfEach(t, n)
			}
		})
	}
	for n := range *loadRuns {
		next <- n
	}
	close(next)
	workers.Wait()
	took := time.Since(began)

	// No collection comes first, so that no finalizer hides a leak.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		after, child := inUse(), hasChild()
		if after.files <= before.files && after.goroutines <= before.goroutines && !child {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("before: %+v; after: %+v; a child is left: %v", before, after, child)
		}
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	t.Logf("%d runs: %v each; %d KiB of heap stay in use", *loadRuns, took/time.Duration(*loadRuns), memory.HeapAlloc>>10)
}

// hasChild looks without reaping.
func hasChild() bool {
	return unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != unix.ECHILD
}
