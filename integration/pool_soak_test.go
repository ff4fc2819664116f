//go:build linux

package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/memcap/memcap/internal/rig"
)

var soakCommands = flag.Int("soak", 0, "commands in the pool's soak test; by default 100, and 60 in a guest")

const soakLimit = 128 << 20

type soakJob struct {
	args   []string
	accept []string
}

// The ordinary commands reserve all that they may use, so no hog may cost them
// their life. One needs half the pool, and must not starve.
var (
	soakOrdinary = []soakJob{
		{[]string{"-m", "20M", "--reserve", "20M", "--", "true"}, []string{"ok"}},
		{[]string{"-m", "20M", "--reserve", "20M", "-c", "exit 3"}, []string{"failed"}},
		{[]string{"-m", "20M", "--reserve", "20M", "-c", "kill -TERM $$"}, []string{"signaled"}},
		{[]string{"-m", "20M", "--reserve", "20M", "-c", "seq 2000 | tail -1"}, []string{"ok"}},
		{[]string{"-m", "20M", "--reserve", "20M", "-c", "hog 2 60 & hog 4"}, []string{"ok"}},
		{[]string{"-m", "20M", "--reserve", "20M", "--timeout", "30ms", "--", "hog", "4", "60"}, []string{"timeout"}},
		{[]string{"-m", "64M", "--reserve", "64M", "--", "hog", "16"}, []string{"ok"}},
	}
	soakHogs = []soakJob{
		{[]string{"-m", "1G", "--reserve", "8M", "--", "hog", "400", "60"}, []string{"oom/pool"}},
		// The pool may run out before this one's own ceiling does.
		{[]string{"-m", "32M", "--", "hog", "100", "60"}, []string{"oom/limit", "oom/pool"}},
	}
)

func TestPoolSoakAsUserOnBookworm(t *testing.T) {
	agents, commands, backends := 20, 100, rig.Backends()
	if rig.InGuest() {
		agents, commands, backends = 6, 60, []string{"cgroup", "systemd"}
	}
	if *soakCommands > 0 {
		agents, commands = 20, *soakCommands
	}
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) { poolSoak(t, backend, agents, commands) })
	}
}

func poolSoak(t *testing.T, backend string, agents, commands int) {
	poolSetUp(t, "soak", strconv.Itoa(soakLimit))
	numbers := make(chan int, commands)
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(commands) {
		numbers <- n
	}
	close(numbers)

	stop := poolGauge()
	dir, began := t.TempDir(), time.Now()
	var wg sync.WaitGroup
	var begun, killed atomic.Int64
	for range agents {
		wg.Go(func() {
			for n := range numbers {
				job := soakOrdinary[n%len(soakOrdinary)]
				if n%10 == 0 {
					job = soakHogs[n/10%len(soakHogs)]
				}
				// One in twenty is killed. If it ends first, a later one takes its place.
				k := killed.Load()
				doomed := k < (begun.Add(1)+19)/20 && killed.CompareAndSwap(k, k+1)
				hit, err := job.run(backend, filepath.Join(dir, strconv.Itoa(n)), doomed)
				if doomed && !hit {
					killed.Add(-1)
				}
				if err != nil {
					t.Errorf("command %d, %q: %v", n, job.args, err)
				}
			}
		})
	}
	wg.Wait()
	most, took := stop(), time.Since(began)

	// Sampling overshoots by what a hog touches while its keeper waits for a CPU,
	// so the bound is loose; but one hog let be would break it.
	if most < soakLimit/4 || most > 2*soakLimit {
		t.Errorf("the hogs held at most %d MiB in a pool of %d", most>>20, soakLimit>>20)
	}
	poolNothingLeft(t)
	history := poolAsk(t, "history").Runs
	if killed.Load() == 0 || len(history) < commands-int(killed.Load()) {
		t.Fatalf("the history has %d runs of %d, and %d were killed", len(history), commands, killed.Load())
	}
	longest := slices.MaxFunc(history, func(a, b poolRow) int { return int(a.WaitMS - b.WaitMS) })
	t.Logf("%d commands in %v, %d killed: at most %d MiB held in a pool of %d, longest wait %d ms",
		commands, took.Round(time.Second), killed.Load(), most>>20, soakLimit>>20, longest.WaitMS)
}

// run checks the verdict or, if doomed, kills memcap at a random moment: as it
// starts, in the queue, or while its command runs.
func (j soakJob) run(backend, report string, doomed bool) (killed bool, err error) {
	cmd := exec.Command("memcap", slices.Concat(
		[]string{"run", "--backend", backend, "--pool", "soak", "--queue-timeout", "80s", "--events-fd", "3", "--report", report}, j.args)...)
	events, sink, err := os.Pipe()
	if err != nil {
		return false, err
	}
	defer func() { _ = events.Close() }()
	cmd.ExtraFiles = []*os.File{sink}
	cmd.Stdout, cmd.Stderr = io.Discard, io.Discard // a pipe, as an agent has
	err = cmd.Start()
	if _ = sink.Close(); err != nil {
		return false, err
	}
	if doomed {
		// The first event is the notice of a wait, or the command's start.
		for range rand.N(2) {
			_, _ = events.Read(make([]byte, 4096))
		}
		time.Sleep(rand.N(10 * time.Millisecond))
		_ = cmd.Process.Kill()
	}
	if _ = cmd.Wait(); doomed && cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		return true, nil
	}
	var r rig.Report
	data, _ := os.ReadFile(report)
	if err := json.Unmarshal(data, &r); err != nil {
		return false, fmt.Errorf("%v, and no report: %w", cmd.ProcessState, err)
	}
	if !slices.ContainsFunc(j.accept, func(want string) bool { return strings.HasPrefix(r.Outcome(), want) }) {
		return false, fmt.Errorf("want %q, got %s", j.accept, data)
	}
	return false, nil
}

// poolGauge adds up the memory of our hogs from /proc, apart from memcap's own
// figures. Stop returns the largest sum seen.
func poolGauge() (stop func() int64) {
	gap := 20 * time.Millisecond
	if rig.InGuest() {
		gap = 200 * time.Millisecond
	}
	done, result := make(chan struct{}), make(chan int64)
	go func() {
		var most int64
		for tick := time.Tick(gap); ; <-tick {
			select {
			case <-done:
				result <- most
				return
			default:
			}
			links, _ := filepath.Glob("/proc/[0-9]*")
			links = slices.DeleteFunc(links, func(dir string) bool {
				exe, _ := os.Readlink(dir + "/exe")
				return exe != rig.Hog()
			})
			var sum int64
			for _, dir := range links {
				var size, resident int64
				statm, _ := os.ReadFile(dir + "/statm")
				_, _ = fmt.Sscan(string(statm), &size, &resident)
				sum += resident * int64(os.Getpagesize())
			}
			most = max(most, sum)
		}
	}()
	return func() int64 {
		close(done)
		return <-result
	}
}
