//go:build linux

package integration

import (
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcap/memcap/internal/rig"
)

// slowest reports the median and the worst of what measure returns.
func slowest(b *testing.B, measure func() time.Duration) {
	var times []time.Duration
	for b.Loop() {
		times = append(times, measure())
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "max-ms")
}

// BenchmarkDeadlineHint times a hog in a shell from its start to its hint, and
// so includes the time that it takes to reach the ceiling.
func BenchmarkDeadlineHint(b *testing.B) {
	for _, backend := range rig.Backends() {
		b.Run(backend, func(b *testing.B) {
			s := holdShell(b, "--backend", backend, "-m", "16M")
			s.run("true")
			slowest(b, func() time.Duration {
				began := time.Now()
				_, _ = io.WriteString(s.stdin, "hog 200 60\n")
				for line := ""; !strings.Contains(line, "[OOM]"); {
					var err error
					if line, err = s.outputs[1].ReadString('\n'); err != nil {
						b.Fatal(err)
					}
				}
				took := time.Since(began)
				s.run("true")
				return took
			})
		})
	}
}

// BenchmarkDeadlineOrphans times a tree from memcap's SIGKILL until the last of
// its ten processes has let go of a pipe.
func BenchmarkDeadlineOrphans(b *testing.B) {
	script := strings.Repeat("setsid sleep 600 & ", 9) + "echo >&3; wait"
	for _, backend := range rig.Backends() {
		b.Run(backend, func(b *testing.B) {
			slowest(b, func() time.Duration {
				cmd := exec.Command("sh", "-c", `exec memcap run --backend "$0" -c "$1" 3>&1`, backend, script)
				held, _ := cmd.StdoutPipe()
				if err := cmd.Start(); err != nil {
					b.Fatal(err)
				}
				if _, err := fmt.Fscanln(held); err != nil {
					b.Error(err)
				}
				began := time.Now()
				_ = cmd.Process.Kill()
				_, _ = io.Copy(io.Discard, held)
				took := time.Since(began)
				_ = cmd.Wait()
				return took
			})
		})
	}
}

// BenchmarkDeadlineDoctor proves all four backends in a guest, and only watch on the host.
func BenchmarkDeadlineDoctor(b *testing.B) {
	slowest(b, func() time.Duration {
		began := time.Now()
		rig.Must(b, "memcap", "doctor")
		return time.Since(began)
	})
}
