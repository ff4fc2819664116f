package proc

import (
	"bufio"
	"crypto/rand"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// shell runs script, and waits for its first line. Descriptor 3 reaches its end
// when the test does, which ends whatever reads it.
func shell(t *testing.T, script string, env ...string) *exec.Cmd {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-c", script)
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), env...), []*os.File{r}
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = r.Close(), w.Close()
		_ = cmd.Wait()
	})
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return cmd
}

// three starts two children and a grandchild.
const three = `read x <&3 & (read x <&3 & echo; read x <&3) & read x <&3`

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never: " + what)
		}
	}
}

func dying(pid int) bool {
	s, err := new(Reader).Stat(pid)
	return err != nil || s.Dying()
}

func noneLive(pids []int) func() bool {
	return func() bool { return !slices.ContainsFunc(pids, func(pid int) bool { return !dying(pid) }) }
}

func TestBothWalksAgree(t *testing.T) {
	root := shell(t, three).Process.Pid
	listed := Descendants(root)
	var scanned []int
	if err := new(Reader).walkByScan(root, func(pid int) { scanned = append(scanned, pid) }); err != nil {
		t.Fatal(err)
	}
	slices.Sort(listed)
	slices.Sort(scanned)
	if len(listed) != 3 || !slices.Equal(listed, scanned) {
		t.Errorf("listed %v, scanned %v", listed, scanned)
	}
}

func TestZombiesAreNotLive(t *testing.T) {
	root := shell(t, `true & echo; exec cat <&3`).Process.Pid
	eventually(t, "no live descendant", func() bool { return len(Descendants(root)) == 0 })
}

func TestSignalTree(t *testing.T) {
	root, stranger := shell(t, three).Process.Pid, shell(t, three).Process.Pid
	tree := Descendants(root)
	if n := SignalTree(root, unix.SIGKILL); n != 3 {
		t.Errorf("signalled %d, want 3", n)
	}
	eventually(t, "the tree is dead", noneLive(tree))
	if dying(root) || len(Descendants(stranger)) != 3 {
		t.Error("the root or a stranger was hit")
	}
}

func TestSignalChecksIdentity(t *testing.T) {
	denied := func(int, syscall.Signal) error { return unix.ENOSYS }
	for name, send := range map[string]func(int, syscall.Signal) error{"pidfd": sendByDescriptor, "kill": denied} {
		t.Run(name, func(t *testing.T) {
			var r Reader
			pid := shell(t, `echo; read x <&3`).Process.Pid
			s, _ := r.Stat(pid)
			if err := r.signal(identity{pid, s.Start - 1}, unix.SIGKILL, send); !Vanished(err) || dying(pid) {
				t.Fatalf("a later owner of the pid was signalled: %v", err)
			}
			if err := r.signal(identity{pid, s.Start}, unix.SIGKILL, send); err != nil {
				t.Fatal(err)
			}
			eventually(t, "the process is dead", noneLive([]int{pid}))
		})
	}
}

func TestKillMarked(t *testing.T) {
	id := rand.Text()
	marked := shell(t, `env -i sh -c 'echo; read x <&3' & read x <&3`, "PROC_TEST=outer:"+id+":inner").Process.Pid
	tree := append(Descendants(marked), marked)
	other := shell(t, `echo; read x <&3`, "PROC_TEST="+id+"x", "NOT_PROC_TEST="+id).Process.Pid
	if n := KillMarked("PROC_TEST", id); n != 2 {
		t.Errorf("killed %d, want the marked process and its unmarked child", n)
	}
	eventually(t, "the tree is dead", noneLive(tree))
	if dying(other) {
		t.Error("a process with another mark was killed")
	}
}

func TestParseStat(t *testing.T) {
	const rest = " 7 9 9 0 -1 4194368 100 0 5 0 0 0 0 0 20 0 2 0 12345 0 0 18446744073709551615 0 0 0 0 0 0 0 0\n"
	s, err := parseStat([]byte("9 (a) Z 1\n(b) Z" + rest))
	if err != nil || s.Name != "a) Z 1\n(b" || s.Parent != 7 || s.Start != 12345 || s.Faults != 105 || !s.Forked() {
		t.Errorf("got %+v, %v", s, err)
	}
	if s.Zombie() || s.Dying() {
		t.Error("a process with a live thread counts as dead")
	}
	for _, bad := range []string{"", "9 (a", "9 )a( S", "9 (a) S 1"} {
		if _, err := parseStat([]byte(bad)); err == nil {
			t.Errorf("parsed %q", bad)
		}
	}
}
