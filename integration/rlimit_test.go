//go:build linux && !guest

package integration

import (
	"os/exec"
	"sync"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// A Go process that sets RLIMIT_AS and then execs crashes in between about one
// time in a hundred, so it takes many runs to show that ours does not.
func TestRlimitNeverFlakes(t *testing.T) {
	const workers, runs = 4, 2000
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for range runs / workers {
				out, err := exec.Command(rig.Memcap(), "run", "--backend", "rlimit", "-m", "64M", "--", "true").CombinedOutput()
				if err != nil || len(out) > 0 {
					t.Errorf("%v\n%s", err, out)
					return
				}
			}
		})
	}
	wg.Wait()
}
