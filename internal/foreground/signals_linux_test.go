package foreground

import (
	"os"
	"syscall"
	"testing"
	"time"
)

// The witness knows nothing of that time, and a script's shell leaves its loop
// only if memcap dies of the signal.
func TestInterruptDuringTheStartIsPassedBothWays(t *testing.T) {
	p := New(0)
	_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
	for deadline := time.Now().Add(30 * time.Second); len(p.signals) == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	p.StartHelpers()
	p.TakeTerminal = false
	var sent syscall.Signal
	p.Started(os.Getpid(), func(sig syscall.Signal, _ bool) error { sent = sig; return nil })
	p.Close(syscall.SIGINT)
	if sent != syscall.SIGINT || !interrupted.Load() {
		t.Errorf("the command was sent %d; memcap is to die of it: %v", sent, interrupted.Load())
	}
}
