package sigset

import (
	"os"
	"syscall"
	"testing"
)

func TestMain(m *testing.M) {
	when := os.Getenv("RAISE")
	if when == "" {
		os.Exit(m.Run())
	}
	Raise(syscall.SIGTTIN, func() bool {
		if when == "continued after the answer" {
			_ = syscall.Kill(os.Getpid(), syscall.SIGCONT)
		}
		return when != "continued before it"
	})
	syscall.Exit(0)
}

// A job that has been continued must not be stopped by old news.
func TestRaiseNeverOutlastsAContinue(t *testing.T) {
	for when, stops := range map[string]bool{"not continued": true, "continued before it": false, "continued after the answer": false} {
		// In a group of its own it is no orphan, whose stops the kernel ignores.
		pid, err := syscall.ForkExec("/proc/self/exe", os.Args[:1], &syscall.ProcAttr{
			Env: []string{"RAISE=" + when}, Sys: &syscall.SysProcAttr{Setpgid: true},
		})
		if err != nil {
			t.Fatal(err)
		}
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil); err != nil || status.Stopped() != stops || !stops && status != 0 {
			t.Errorf("%s: status %#x, %v", when, status, err)
		}
		if status.Stopped() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			_, _ = syscall.Wait4(pid, nil, 0, nil)
		}
	}
}
