//go:build linux

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/memcap/memcap/internal/rig"
)

// screen is an interactive bash on a real terminal, in which $W is memcap.
type screen struct {
	t      *testing.T
	master *os.File
	mu     sync.Mutex
	unread string
}

func eachScreen(t *testing.T, test func(s *screen)) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		shell := exec.Command("bash", "--norc", "--noprofile", "--noediting", "-i")
		shell.Dir = rig.Dir(t)
		shell.Env = append(os.Environ(), "PS1=outer> ", "TERM=xterm", "HISTFILE=/dev/null", "LESSHISTFILE=-",
			"B="+backend, "W=memcap run --backend "+backend+" -m 64M --")
		master, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 24, Cols: 80})
		if err != nil {
			t.Fatal(err)
		}
		s := &screen{t: t, master: master}
		go s.read()
		defer func() {
			if t.Failed() {
				t.Logf("on the screen: %q", s.text())
			}
			_ = shell.Process.Signal(syscall.SIGHUP)
			_, _ = shell.Wait(), master.Close()
			rig.NothingLeft(t)
		}()
		s.expect("outer> ")
		test(s)
	})
}

// eachJob runs test with memcap as a whole job, where the command leads a group
// of its own, and with a pipe, where the two share a group.
func eachJob(t *testing.T, test func(s *screen, redirect string)) {
	for name, redirect := range map[string]string{"alone": "", "piped": " 2> >(cat)"} {
		t.Run(name, func(t *testing.T) { eachScreen(t, func(s *screen) { test(s, redirect) }) })
	}
}

func (s *screen) read() {
	for buf := make([]byte, 4096); ; {
		n, err := s.master.Read(buf)
		s.mu.Lock()
		s.unread += string(buf[:n])
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unread
}

func (s *screen) send(keys string) *screen {
	s.t.Helper()
	if _, err := s.master.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	return s
}

// expect waits for each text in turn, and returns what came before the last.
func (s *screen) expect(texts ...string) (before string) {
	s.t.Helper()
	for _, text := range texts {
		rig.Eventually(s.t, fmt.Sprintf("%q", text), func() bool { return strings.Contains(s.text(), text) })
		s.mu.Lock()
		before, s.unread, _ = strings.Cut(s.unread, text)
		s.mu.Unlock()
	}
	return before
}

// signalLog prints each signal that it gets, until SIGUSR1. Built with the race
// detector, it can start under no RLIMIT_AS.
var signalLog = rig.Program("signal-log", func([]string) int {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1)
	fmt.Println("listening")
	for deadline := time.After(rig.Patience); ; {
		select {
		case sig := <-signals:
			if fmt.Printf("<%d>\n", sig); sig == syscall.SIGUSR1 {
				return 0
			}
		case <-deadline:
			return 1
		}
	}
})

// startedRun waits for a started event in the file, after which memcap can tell
// a signal to its group from one to itself.
func startedRun(t *testing.T, events string) {
	t.Helper()
	rig.Eventually(t, "the started event", func() bool {
		text, _ := os.ReadFile(events)
		return strings.Contains(string(text), `"started"`)
	})
}

func TestCommandSeesTheTerminalAsUserOnBookworm(t *testing.T) {
	eachScreen(t, func(s *screen) {
		s.send(`$W sh -c 'test -t 0 && test -t 1 && test -t 2 && test $(tty) = $0 && echo all$((1+2))' $(tty)`+"\n").expect("all3", "outer> ")
		s.send(`$W sh -c 'test -t 0 && ! test -t 1 && test -t 2 && echo some$((1+1))' | cat`+"\n").expect("some2", "outer> ")
	})
}

func TestCtrlCArrivesOnceAsUserOnBookworm(t *testing.T) {
	eachJob(t, func(s *screen, redirect string) {
		dir := rig.Dir(s.t)
		s.send(fmt.Sprintf("sh -c 'echo $$ >%[1]s/pid; exec \"$@\"' - memcap run --backend $B -m 4G -p LimitAS=infinity --events %[1]s/events -- %[2]s\n", dir, rig.Quote(signalLog...)+redirect))
		s.expect("listening")
		startedRun(s.t, dir+"/events")
		for range 3 {
			s.send("\x03").expect("<2>")
		}
		// It passes through memcap behind any SIGINT that was passed on too.
		rig.Must(s.t, "sh", "-c", `kill -USR1 $(cat "$0")`, dir+"/pid")
		if extra := s.expect("<10>"); strings.Contains(extra, "<2>") {
			s.t.Fatalf("more than one SIGINT for each Ctrl-C: %q", extra)
		}
	})
}

func TestCtrlCLeavesALoopAsUserOnBookworm(t *testing.T) {
	eachJob(t, func(s *screen, redirect string) {
		s.send(`for i in 1 2; do $W sh -c 'echo turn$0; exec sleep 600' $i` + redirect + "; done\n").expect("turn1")
		if shown := s.send("\x03").expect("outer> "); strings.Contains(shown, "turn2") {
			s.t.Fatal("the loop went on")
		}
		s.send("echo status$?\n").expect("status130")
	})
}

func TestJobControlAsUserOnBookworm(t *testing.T) {
	eachJob(t, func(s *screen, redirect string) {
		s.send(`$W sh -c 'echo ready$#; read a; echo got-$a; kill -TSTP $$; echo back$#; exit 7'` + redirect + "\n").expect("ready0")
		s.send("\x1a").expect("Stopped", "outer> ")
		s.send("echo status$?\n").expect("status148", "outer> ")
		// In the background, its read stops it again.
		s.send("bg; wait %1; echo status$?\n").expect("status149", "outer> ")
		// A command that stops only itself stops the job too.
		s.send("fg\n").expect("exit 7'")
		s.send("word\n").expect("got-word", "Stopped", "outer> ")
		s.send("fg; echo status$?\n").expect("back0", "status7")
	})
}

func TestCtrlZIsTheCommandsToIgnoreAsUserOnBookworm(t *testing.T) {
	eachJob(t, func(s *screen, redirect string) {
		s.send(`$W sh -c 'trap "" TSTP; echo ready$#; read a; echo got-$a'` + redirect + "; echo status$?\n").expect("ready0")
		s.send("\x1a").expect("^Z")
		s.send("word\n").expect("got-word", "status0")
	})
}

func TestResizeAndPasswordAsUserOnBookworm(t *testing.T) {
	eachScreen(t, func(s *screen) {
		s.send(`$W sh -c 'trap "stty size; exit" WINCH; echo ready$#; while sleep 0.1; do :; done'` + "\n").expect("ready0")
		if err := pty.Setsize(s.master, &pty.Winsize{Rows: 41, Cols: 123}); err != nil {
			s.t.Fatal(err)
		}
		s.expect("41 123", "outer> ")
		s.send(`$W bash -c 'read -rsp "pass$#:" p </dev/tty 2>/dev/tty; echo length${#p}' </dev/null 2>&1 | cat` + "\n").expect("pass0:")
		if shown := s.send("hunter2\n").expect("length7"); strings.Contains(shown, "hunter2") {
			s.t.Fatal("the password was echoed")
		}
	})
}

func TestLessAsUserOnBookworm(t *testing.T) {
	rig.Need(t, "less")
	eachScreen(t, func(s *screen) {
		s.send("seq 5000 5200 >f; $W less f; echo status$?\n").expect("5022")
		s.send("G").expect("5200", "END")
		s.send("q").expect("status0")
	})
}

func TestCommandWithItsOwnGroupReadsTheTerminalAsUserOnBookworm(t *testing.T) {
	eachScreen(t, func(s *screen) {
		s.send(`$W timeout 600 sh -c 'echo ready$#; read a; echo got-$a'; echo status$?` + "\n").expect("ready0")
		s.send("word\n").expect("got-word", "status0")
	})
}

func TestJobStartedInTheBackgroundAsUserOnBookworm(t *testing.T) {
	eachJob(t, func(s *screen, redirect string) {
		s.send(`$W sh -c 'echo ready$#; until test -e go; do sleep 0.05; done; read a; echo got-$a'` + redirect + " &\n").expect("ready0")
		s.send("(sleep 0.2; : >go) & fg %1; echo status$?\n").expect("echo got-$a'")
		s.send("word\n").expect("got-word", "status0")
	})
}

// With no shell above it to continue a job, the kernel ignores Ctrl-Z.
func TestCtrlZInASessionOfItsOwnAsUserOnBookworm(t *testing.T) {
	eachScreen(t, func(s *screen) {
		s.send(`exec $W sh -c 'echo ready$#; read a; echo got-$a'` + "\n").expect("ready0")
		s.send("\x1a").expect("^Z")
		s.send("word\n").expect("got-word")
	})
}

func TestInteractiveShellAsUserOnBookworm(t *testing.T) {
	eachScreen(t, func(s *screen) {
		s.send("PS1=in$#'> ' memcap shell --backend $B -m 64M -- --norc --noediting\n").expect("in0> ")
		s.send("v=kept; sh -c 'echo ready$#; exec sleep 600'\n").expect("ready0")
		s.send("\x1a").expect("Stopped", "in0> ")
		s.send("fg\n").expect("exec sleep 600'")
		// Until the job has the terminal, Ctrl-C would be the shell's.
		rig.Eventually(s.t, "the job to end", func() bool { return strings.Contains(s.send("\x03").text(), "in0> ") })
		s.send("\necho sync$#\n").expect("sync0")
		if s.send("hog 200\n"); strings.HasSuffix(s.t.Name(), "rlimit") {
			s.expect("Cannot allocate memory") // a terminal is not scanned
		} else {
			s.expect("[OOM]")
		}
		s.send("echo $v$#; exit 5\n").expect("kept0", "outer> ")
		s.send("echo status$?\n").expect("status5")
	})
}

func TestTerminalIsRestoredAfterAKillAsUserOnBookworm(t *testing.T) {
	eachScreen(t, func(s *screen) {
		// The script is no interactive shell, which would restore it by itself.
		const script = `sh -c 'was=$(stty -g); "$@"; test $(stty -g) = $was && echo same$((1+1)); read a; echo got-$a' - `
		s.send(script + `$W sh -c 'stty raw -echo; kill -9 $$'` + "\n").expect("same2")
		s.send("word\n").expect("got-word", "outer> ")
		// A killed shell also leaves the terminal to a dead process group.
		s.send(script + `$W bash --norc -ic 'stty -echo; kill -9 $$'` + "\n").expect("same2")
		s.send("more\n").expect("got-more", "outer> ")
		// What a command sets on purpose stays.
		s.send(`sh -c '"$@"; stty -a | grep -o "[-]ixon"' - $W stty -ixon | tr - _` + "\n").expect("_ixon")
	})
}

func TestTerminalInAndPipesOutAsUserOnBookworm(t *testing.T) {
	eachScreen(t, func(s *screen) {
		s.send(`$W sh -c 'test -t 0 && echo ready$#; read n; hog $n' > >(cat) 2> >(cat)` + "\n").expect("ready0")
		s.send("200\n").expect("[OOM]")
	})
}
