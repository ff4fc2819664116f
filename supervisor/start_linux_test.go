package supervisor

import (
	"os"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/pool"
)

// Plain files stand for a container with 64M left; nothing is enforced here.
func TestPooledCeilingThatDoesNotFit(t *testing.T) {
	t.Setenv(pool.DirVariable, t.TempDir())
	dir := t.TempDir()
	for name, text := range map[string]string{"max": "67108864\n", "current": "0\n", "stat": "active_file 0\n"} {
		if err := os.WriteFile(dir+"/memory."+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for budget, noted := range map[int64]bool{32 << 20: false, 512 << 20: true} {
		if _, err := SetPool(t.Context(), "p", budget); err != nil {
			t.Fatal(err)
		}
		r := &run{cmd: Cmd{Args: []string{"true"}, Pool: "p", Limits: Limits{Memory: 100 << 20}}, res: &Result{Backend: Watch}}
		r.fillDefaults()
		if err := r.admit(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		r.here, r.setup = cgroupfs.Place{Mount: dir, Dir: dir, Path: "/"}, &backend.Setup{Memory: r.res.Limit}
		r.describeSetup()
		r.leavePool()
		if got := strings.Join(r.res.Warnings, "\n"); strings.Contains(got, "100M does not fit in the 64M") != noted || !noted && got != "" {
			t.Errorf("in a pool of %d bytes: %q", budget, got)
		}
	}
}
