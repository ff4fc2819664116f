//go:build linux

package integration

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/rig"
	"github.com/memcap/memcap/supervisor"
)

// sideBySide times ours and the peer's in turns, taking turns to go first, and
// reports the median of the rounds' ratios, which a machine's drift moves least.
func sideBySide(b *testing.B, ours, peers func() error) {
	b.Helper()
	var times [2][]time.Duration
	for round := -1; round < 0 || b.Loop(); round++ { // the first warms caches
		for turn := range 2 {
			side := (round + 2 + turn) % 2
			began := time.Now()
			if err := []func() error{ours, peers}[side](); err != nil {
				b.Fatal(err)
			}
			if round >= 0 {
				times[side] = append(times[side], time.Since(began))
			}
		}
	}
	ratios := make([]float64, len(times[0]))
	for i := range ratios {
		ratios[i] = times[0][i].Seconds() / times[1][i].Seconds()
	}
	slices.Sort(ratios)
	var median [2]float64
	for side, list := range times {
		slices.Sort(list)
		median[side] = list[len(list)/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratios[len(ratios)/2], "ratio")
	b.ReportMetric(median[0], "memcap-ms")
	b.ReportMetric(median[1], "peer-ms")
}

// onPipes runs a command as a harness does, with both outputs collected.
func onPipes(argv ...string) func() error {
	path, _ := exec.LookPath(argv[0])
	return func() error {
		var stdout, stderr bytes.Buffer
		cmd := &exec.Cmd{Path: path, Args: argv, Stdout: &stdout, Stderr: &stderr}
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
		}
		return nil
	}
}

// gptmeLine is how gptme caps a command. Its first ulimit fails while the soft
// limit is above it, and says so.
var gptmeLine = []string{"env", "-u", "BASH_ENV", "bash", "-c", "ulimit -H -v 819200; ulimit -v 819200; /bin/true"}

func BenchmarkStart(b *testing.B) {
	for _, backend := range rig.Backends() {
		peer := gptmeLine
		if backend == "cgroup" || backend == "systemd" {
			peer = []string{"systemd-run", rig.Manager(), "--quiet", "--scope", "-p", "MemoryMax=800M", "/bin/true"}
		}
		b.Run("cli/"+backend, func(b *testing.B) {
			sideBySide(b, onPipes("memcap", "run", "--backend", backend, "-m", "800M", "--", "/bin/true"), onPipes(peer...))
		})
	}
	b.Run("library/rlimit", func(b *testing.B) {
		sideBySide(b, func() error {
			cmd := supervisor.Command("/bin/true")
			cmd.Backend, cmd.Limits.Memory = supervisor.Rlimit, 800<<20
			cmd.Stdout, cmd.Stderr = new(bytes.Buffer), new(bytes.Buffer)
			_, err := cmd.Run(context.Background())
			return err
		}, onPipes(gptmeLine...))
	})
}

// logText returns a shell line that prints this many MiB of a service's log.
func logText(b *testing.B, mib int) string {
	const piece = 8
	var text bytes.Buffer
	messages := []string{
		`level=info msg="request served" method=GET path=/api/v1/namespaces/default/pods status=200`,
		`level=warn msg="slow query" table=orders rows=18211 cache=miss`,
		`level=error msg="connection reset by peer" upstream=payments attempt=2`,
		`level=debug msg="Reconciling deployment" name=frontend replicas=3 memory=412Mi`,
	}
	for i := 0; text.Len() < piece<<20; i++ {
		fmt.Fprintf(&text, "2026-03-%02dT10:%02d:%02d.%06dZ %s trace=%x\n", 1+i%28, i%60, i*7%60, i*7919%1e6, messages[i*i%7%4], i*2654435761)
	}
	file := b.TempDir() + "/log"
	if err := os.WriteFile(file, text.Bytes()[:piece<<20], 0o644); err != nil {
		b.Fatal(err)
	}
	return "cat" + strings.Repeat(" "+rig.Quote(file), mib/piece)
}

func BenchmarkRelay(b *testing.B) {
	const memcap = "memcap run --backend rlimit -m 800M -- "
	b.Run("stdout", func(b *testing.B) {
		source := logText(b, 2048)
		sideBySide(b, onPipes("sh", "-c", memcap+source+" | cat >/dev/null"), onPipes("sh", "-c", source+" | cat | cat >/dev/null"))
	})
	b.Run("stderr", func(b *testing.B) {
		source := "sh -c " + rig.Quote(logText(b, 200)+" >&2")
		sideBySide(b, onPipes("sh", "-c", memcap+source+" 2>&1 >/dev/null | cat >/dev/null"),
			onPipes("sh", "-c", source+" 2>&1 >/dev/null | cat | cat >/dev/null"))
	})
}

// BenchmarkBuild compiles a part of Go's standard library from an empty cache.
func BenchmarkBuild(b *testing.B) {
	build := []string{"sh", "-c", `GOCACHE=$0/cache go build -p 2 fmt; status=$?; rm -rf "$0/cache"; exit $status`, b.TempDir()}
	for _, backend := range []string{"rlimit", "watch"} {
		b.Run(backend, func(b *testing.B) {
			sideBySide(b, onPipes(append([]string{"memcap", "run", "--backend", backend, "-m", "4G", "--"}, build...)...), onPipes(build...))
		})
	}
}

// BenchmarkFootprint adds up the PSS of memcap's own processes once a command
// has printed all its output.
func BenchmarkFootprint(b *testing.B) {
	for _, c := range []struct {
		mode string
		mib  int
	}{{"stream", 0}, {"stream", 2048}, {"agent", 2048}} {
		b.Run(fmt.Sprintf("%s/%dMiB", c.mode, c.mib), func(b *testing.B) {
			var most int64
			for b.Loop() {
				most = max(most, footprint(b, c.mode, logText(b, c.mib)+" </dev/null"))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(most)/(1<<20), "MiB")
		})
	}
}

func footprint(b *testing.B, mode, source string) (pss int64) {
	done := b.TempDir() + "/done"
	cmd := exec.Command("sh", "-c", `memcap run --backend rlimit --output "$0" -c "$1" | cat >/dev/null`, mode, source+"; : >"+done+"; read end; true")
	stdin, _ := cmd.StdinPipe()
	p := rig.Start(b, cmd)
	rig.Eventually(b, "the output", func() bool { _, err := os.Stat(done); return err == nil })
	for _, pid := range proc.Descendants(cmd.Process.Pid) {
		if exe, _ := os.Readlink(proc.Dir(pid) + "/exe"); exe == rig.Memcap() {
			rollup, _ := os.ReadFile(proc.Dir(pid) + "/smaps_rollup")
			n, _ := proc.Bytes(rollup, "Pss:")
			pss += n
		}
	}
	_ = stdin.Close()
	if p.Wait(b); pss == 0 {
		b.Fatal("found no process of memcap's")
	}
	return pss
}
