package foreground

import (
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/sigset"
)

// passed are the signals that are meant for the command.
var passed = [...]syscall.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2,
	unix.SIGALRM, unix.SIGABRT, unix.SIGWINCH, unix.SIGTSTP,
}

// mergeWindow covers signals in quick succession, which the witness sees as one
// while we may get each.
const mergeWindow = 100 * time.Millisecond

// interrupted is set once a command has died of its group's SIGINT.
var interrupted atomic.Bool

// A Proxy passes this process's signals on to the command. As a rule they share
// a process group, so the command is not sent what the whole group has had.
type Proxy struct {
	// Lead is set if this process is a terminal's whole job. The command must
	// then lead a group, as it would bare, or one that calls setpgid, such as
	// timeout(1), would lose the terminal. TakeTerminal is set in the foreground.
	Lead, TakeTerminal bool
	// Ending is closed when a signal has come that would end most programs.
	Ending <-chan struct{}

	ending   chan struct{}
	signals  chan os.Signal
	witness  *gate.Witness
	terminal *terminal
	command  int
	groupINT bool
	done     chan struct{}

	asking sync.Mutex
	seenAt [32]time.Time
	// groupTSTP holds what the witness saw across a stop, as SIGCONT wipes it.
	groupTSTP bool
}

// New takes over the signals that are not ignored. drop is a descriptor that
// no other process may hold.
func New(ignored sigset.Set, drop int) *Proxy {
	p := &Proxy{ending: make(chan struct{}), signals: make(chan os.Signal, 2*len(passed))}
	p.Ending = p.ending
	// Without a witness everything is passed on: better twice than never.
	p.witness, _ = gate.NewWitness(drop)
	var wanted []os.Signal
	for _, sig := range passed {
		if !ignored.Has(sig) {
			wanted = append(wanted, sig)
		}
	}
	signal.Notify(p.signals, wanted...)
	if p.terminal = openTerminal(); p.terminal != nil && isWholeJob() {
		p.Lead, p.TakeTerminal = true, p.terminal.modes != nil
	}
	return p
}

// Helpers lists the processes that the proxy has started.
func (p *Proxy) Helpers() []int {
	if p.witness == nil {
		return nil
	}
	return []int{p.witness.PID}
}

// Started begins to pass signals to send, first those that came too early for
// the command to have had them.
func (p *Proxy) Started(command int, send func(sig syscall.Signal, group bool) error) {
	p.command, p.done = command, make(chan struct{})
	early := len(p.signals)
	go func() {
		defer close(p.done)
		for received := range p.signals {
			sig := received.(syscall.Signal)
			toGroup := p.groupHad(sig)
			p.note(sig, toGroup)
			switch group, _ := unix.Getpgid(command); {
			case group != unix.Getpgrp():
				_ = send(sig, toGroup)
			case !toGroup || early > 0:
				_ = send(sig, false)
			}
			early--
		}
	}()
}

func (p *Proxy) groupHad(sig syscall.Signal) bool {
	p.asking.Lock()
	defer p.asking.Unlock()
	had := time.Since(p.seenAt[sig]) < mergeWindow
	if p.witness != nil && p.witness.Saw(sig) {
		had, p.seenAt[sig] = true, time.Now()
	}
	if sig == unix.SIGTSTP {
		had, p.groupTSTP = had || p.groupTSTP, false
	}
	return had
}

func (p *Proxy) note(sig syscall.Signal, toGroup bool) {
	p.groupINT = p.groupINT || toGroup && sig == unix.SIGINT
	if p.ending != nil && (sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP || sig == unix.SIGQUIT) {
		close(p.ending)
		p.ending = nil
	}
}

// Stopped stops this process as the command was, so that a shell sees its job
// stop. It returns when the command should go on.
func (p *Proxy) Stopped(sig syscall.Signal) {
	// The news is stale if the whole job has been stopped and continued since.
	if !proc.Stopped(p.command) {
		return
	}
	// A job that is brought to the foreground while it runs gets no signal.
	if (sig == unix.SIGTTIN || sig == unix.SIGTTOU) && p.Lead && p.terminal.lend(p.command) {
		return
	}
	p.asking.Lock()
	p.groupTSTP = p.groupTSTP || p.witness != nil && p.witness.Saw(unix.SIGTSTP)
	p.asking.Unlock()
	sigset.Raise(sig)
	if p.Lead {
		p.terminal.lend(p.command)
	}
}

// Close ends the proxy. killedBy is the signal that ended the command, if one
// did, and so kept it from putting the terminal back.
func (p *Proxy) Close(killedBy syscall.Signal) {
	signal.Stop(p.signals)
	close(p.signals)
	if p.done != nil {
		<-p.done
	}
	if p.witness != nil {
		// The command may have died of the signal before we were given it.
		p.groupINT = p.groupINT || killedBy == unix.SIGINT && p.groupHad(unix.SIGINT)
		p.witness.Close()
	}
	interrupted.Store((p.groupINT || p.TakeTerminal) && killedBy == unix.SIGINT)
	p.terminal.close(p.command, killedBy != 0)
}

// PassInterrupt ends this process by SIGINT if Ctrl-C ended the command under a
// shell. A shell leaves a loop or script only if its child died of the signal;
// the status that it shows is 130 either way.
func PassInterrupt() {
	ours, _ := unix.Getsid(0)
	if parents, _ := unix.Getsid(unix.Getppid()); interrupted.Load() && parents == ours {
		sigset.Raise(unix.SIGINT)
	}
}
