//go:build linux

package integration

import (
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/memcap/memcap/internal/rig"
)

// BenchmarkPoolAdded runs true with and without a pool in turn, beside other
// runs that idle in that pool, and reports the medians.
func BenchmarkPoolAdded(b *testing.B) {
	for _, backend := range []string{"rlimit", "watch"} {
		for _, others := range []int{0, 20, 200} {
			b.Run(fmt.Sprintf("%s/beside=%d", backend, others), func(b *testing.B) {
				poolSetUp(b, "bench", "64G")
				for range others {
					rig.Start(b, exec.Command("memcap", "run", "--backend", backend, "--pool", "bench", "-m", "800M", "--", "sleep", "600"))
				}
				rig.Eventually(b, "the others run", func() bool {
					return len(slices.DeleteFunc(poolAsk(b, "ps").Runs, func(r poolRow) bool { return r.PID == 0 })) == others
				})
				var times [2][]time.Duration
				for b.Loop() {
					for i, flags := range [][]string{nil, {"--pool", "bench"}} {
						began := time.Now()
						if err := poolTrue(backend, flags).Run(); err != nil {
							b.Fatal(err)
						}
						times[i] = append(times[i], time.Since(began))
					}
				}
				median := func(d []time.Duration) float64 {
					slices.Sort(d)
					return d[len(d)/2].Seconds() * 1000
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(times[0]), "ms-alone")
				b.ReportMetric(median(times[1])-median(times[0]), "ms-added")
			})
		}
	}
}

// BenchmarkPoolBusy has many agents each run true, again and again, and reports
// the time that a run costs the machine: with no pool, in one that has room for
// all, and in one that has room for four.
func BenchmarkPoolBusy(b *testing.B) {
	for _, agents := range []int{20, 200} {
		b.Run(fmt.Sprintf("agents=%d", agents), func(b *testing.B) {
			poolSetUp(b, "roomy", "64G", "tight", "64M")
			const runs = 1000
			cases := map[string][]string{"alone": nil, "roomy": {"--pool", "roomy"}, "tight": {"--pool", "tight"}}
			spent := map[string]time.Duration{}
			for b.Loop() {
				for name, flags := range cases {
					began := time.Now()
					var wg sync.WaitGroup
					for range agents {
						wg.Go(func() {
							for range runs / agents {
								if err := poolTrue("watch", flags).Run(); err != nil {
									b.Error(err)
								}
							}
						})
					}
					wg.Wait()
					spent[name] += time.Since(began)
				}
			}
			b.ReportMetric(0, "ns/op")
			for name, d := range spent {
				b.ReportMetric(d.Seconds()*1000/float64(runs*b.N), "ms-"+name)
			}
		})
	}
}

func poolTrue(backend string, flags []string) *exec.Cmd {
	return exec.Command(rig.Memcap(), slices.Concat([]string{"run", "--backend", backend, "-m", "64M"}, flags, []string{"--", "true"})...)
}
