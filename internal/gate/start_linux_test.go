package gate

import (
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
)

// The witness is never started, which holds the child back until it gives up on it.
func TestStopBeforeExecComesAfterIt(t *testing.T) {
	runtime.LockOSThread()
	witness, err := NewWitness()
	if err != nil {
		t.Fatal(err)
	}
	defer witness.Close()
	go func() {
		// Its question shows that it has its own group.
		_, _, _ = unix.Recvfrom(witness.far, make([]byte, 8), unix.MSG_PEEK)
		for _, pid := range proc.Descendants(os.Getpid()) {
			_ = unix.Kill(pid, unix.SIGTSTP)
		}
	}()
	pid, err := Start(&Spec{Path: "/bin/sleep", Args: []string{"sleep", "60"}, Lead: true, Witness: witness.Socket}, -1)
	if err != nil {
		t.Fatal(err)
	}
	defer Reap(pid)
	defer func() { _ = syscall.Kill(pid, syscall.SIGKILL) }()
	for deadline := time.Now().Add(30 * time.Second); !proc.Stopped(pid); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the stop was lost")
		}
	}
	if sig := stoppedBy(pid); sig != unix.SIGTSTP {
		t.Errorf("stopped by %v", sig)
	}
}
