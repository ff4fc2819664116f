package gate

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
)

// One that held a pipe of the command's would keep it from seeing the other end close.
func TestWitnessHoldsNoPipe(t *testing.T) {
	for _, canCloseRange := range []bool{false, true} {
		r, w, _ := os.Pipe()
		high, _ := unix.FcntlInt(w.Fd(), unix.F_DUPFD_CLOEXEC, 200)
		witness, err := NewWitness()
		if err != nil {
			t.Fatal(err)
		}
		witness.canCloseRange = witness.canCloseRange && canCloseRange
		witness.Start()
		_, _ = w.Close(), unix.Close(high)
		_ = r.SetReadDeadline(time.Now().Add(30 * time.Second))
		if _, err := r.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("close_range %v: the pipe is still open: %v", canCloseRange, err)
		}
		if _, err := os.Stat(proc.Dir(witness.PID) + "/exe"); err != nil {
			t.Errorf("close_range %v: the witness has ended: %v", canCloseRange, err)
		}
		witness.Close()
		_ = r.Close()
	}
}
