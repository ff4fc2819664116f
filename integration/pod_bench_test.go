//go:build linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/rig"
)

// podCountingHog touches the MiB in its second argument at full speed. It adds
// what it holds to a counter in the file in its first, so that the overshoot is
// known without asking the watch.
var podCountingHog = rig.Program("pod-counting-hog", func(args []string) int {
	counter := podCounter(args[0])
	size, _ := strconv.Atoi(args[1])
	memory, err := unix.Mmap(-1, 0, size<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		panic(err)
	}
	status, _ := os.ReadFile("/proc/self/status")
	held, _ := proc.Bytes(status, "RssAnon:")
	counter.Add(held)
	for chunk := range slices.Chunk(memory, 256<<10) {
		for i := 0; i < len(chunk); i += 4096 {
			chunk[i] = 1
		}
		counter.Add(int64(len(chunk)))
	}
	time.Sleep(10 * time.Second)
	return 0
})

func podCounter(path string) *atomic.Int64 {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		panic(err)
	}
	defer func() { _ = unix.Close(fd) }()
	_ = unix.Ftruncate(fd, 8)
	page, err := unix.Mmap(fd, 0, 8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	return (*atomic.Int64)(unsafe.Pointer(&page[0]))
}

// BenchmarkWatchOvershoot reports how far past 256M a tree gets before it dies.
func BenchmarkWatchOvershoot(b *testing.B) {
	for _, n := range []int{1, 8} {
		b.Run(fmt.Sprintf("processes=%d", n), func(b *testing.B) {
			file := filepath.Join(b.TempDir(), "counter")
			counter := podCounter(file)
			hog := rig.Quote(append(slices.Clip(podCountingHog), file, strconv.Itoa(1024/n))...)
			var over []float64
			for b.Loop() {
				counter.Store(0)
				rig.Run(b, "--backend", "watch", "-m", "256M", "-c", strings.Repeat(hog+" & ", n)+"wait").Want(b, "oom/limit")
				over = append(over, float64(counter.Load())/(1<<20)-256)
			}
			slices.Sort(over)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(over[len(over)/2], "p50-MiB")
			b.ReportMetric(over[(len(over)*95+99)/100-1], "p95-MiB")
			b.ReportMetric(over[len(over)-1], "max-MiB")
		})
	}
}

// BenchmarkWatchIdle reports the share of a core that memcap and its keeper use
// on a sleeping tree. One iteration is a tenth of a second.
func BenchmarkWatchIdle(b *testing.B) {
	for _, c := range []struct {
		processes int
		limit     string
	}{{10, "800M"}, {10, "256M"}, {500, "800M"}, {500, "256M"}} {
		b.Run(fmt.Sprintf("processes=%d/limit=%s", c.processes, c.limit), func(b *testing.B) {
			script := strings.Repeat("sleep 600 & ", c.processes-1) + "sleep 1; echo ready; exec sleep 600"
			p := rig.Call{Args: []string{"--backend", "watch", "-m", c.limit, "-c", script}}.Start(b)
			rig.Eventually(b, "the tree to start", func() bool { return p.Stdout() != "" })
			ours := []int{p.Cmd.Process.Pid, proc.Descendants(p.Cmd.Process.Pid)[0]}
			before := podProcessorTime(b, ours)
			for b.Loop() {
				time.Sleep(100 * time.Millisecond)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(podProcessorTime(b, ours)-before).Seconds()/b.Elapsed().Seconds(), "%core")
			_ = p.Cmd.Process.Signal(syscall.SIGTERM)
			p.Wait(b)
		})
	}
}

func podProcessorTime(b *testing.B, pids []int) (total time.Duration) {
	for _, pid := range pids {
		used, err := proc.ProcessorTime(pid)
		if err != nil {
			b.Fatal(err)
		}
		total += used
	}
	return total
}
