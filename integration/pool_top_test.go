//go:build linux

package integration

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/rig"
)

func TestPoolTopOnATerminalOnHost(t *testing.T) {
	poolSetUp(t, "shown", "64M")
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = keyboard.Close(), tty.Close() })
	screen, err := os.Create(t.TempDir() + "/screen")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = io.Copy(screen, keyboard)
		_ = screen.Close()
	}()
	shows := func(text string) {
		t.Helper()
		rig.Eventually(t, "top shows "+text, func() bool {
			data, _ := os.ReadFile(screen.Name())
			return strings.Contains(string(data), text)
		})
	}
	before, _ := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)

	cmd := exec.Command("memcap", "top", "--interval", "100ms")
	cmd.Stdin, cmd.Stdout, cmd.Env = tty, tty, append(os.Environ(), "TERM=xterm")
	top := rig.Start(t, cmd)
	shows("[.....")

	// A program's name can't drive the operator's terminal.
	program := t.TempDir() + "/h\x1b[2Jog"
	rig.Must(t, "ln", "-s", rig.Hog(), program)
	hog := poolCall("watch", "shown", "--", program, "30", "300").Start(t)
	shows("[#####")
	shows("h?[2Jog")
	poolSurvived(t, hog, poolAsk(t, "ps").Runs[0])
	if history := rig.Must(t, "memcap", "history"); !strings.Contains(history, "h?[2Jog") {
		t.Errorf("history:\n%q", history)
	}

	_, _ = keyboard.WriteString("q")
	top.Wait(t).WantStatus(t, 0)
	shows("\x1b[?1049l")
	if after, _ := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS); *after != *before {
		t.Errorf("the terminal was left as %+v, not %+v", after, before)
	}
}
