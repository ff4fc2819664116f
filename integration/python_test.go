//go:build linux && !guest

package integration

import (
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

func TestPythonClient(t *testing.T) {
	rig.Need(t, "python3", "setsid")
	r := rig.Exec(t, "python3", "-B", "-m", "unittest", "discover", "-s", "../contrib/python").WantStatus(t, 0)
	if strings.Contains(r.Stderr, "Ran 0 tests") {
		t.Fatal(r)
	}
}
