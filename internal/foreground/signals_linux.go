package foreground

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/sigset"
)

// The signals that are meant for the command. Go takes each over in a round
// trip to another thread, so the rare ones wait until the run is rareDelay old.
var (
	common = [...]syscall.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP,
	}
	rare = [...]syscall.Signal{
		unix.SIGWINCH, unix.SIGALRM, unix.SIGVTALRM, unix.SIGABRT, unix.SIGTRAP, unix.SIGSYS, unix.SIGXCPU, unix.SIGIO, unix.SIGPWR,
		systemdHalt,
	}
)

const (
	rareDelay = 20 * time.Millisecond
	// firstRealTime is the lowest such signal that no C library keeps for itself.
	firstRealTime = 35
	// systemdHalt is SIGRTMIN+3, a container's usual stop signal after SIGTERM.
	systemdHalt = 37
)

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
	// Ending holds a signal that has come and would end most programs.
	Ending chan syscall.Signal

	ignored  sigset.Set
	signals  chan os.Signal
	early    []syscall.Signal
	witness  *gate.Witness
	terminal *terminal
	command  int
	// groupINT is set if the group had SIGINT, or may have during set-up.
	groupINT bool
	// quit ends the passing of signals, and done is closed when it has.
	quit, done chan struct{}

	asking sync.Mutex
	seenAt map[syscall.Signal]time.Time
	// groupTSTP holds what the witness saw across a stop, as SIGCONT wipes it.
	groupTSTP bool
}

// New takes over the signals that are not ignored.
func New(ignored sigset.Set) *Proxy {
	p := &Proxy{
		Ending: make(chan syscall.Signal, 1), ignored: ignored, signals: make(chan os.Signal, 32),
		quit: make(chan struct{}), seenAt: map[syscall.Signal]time.Time{},
	}
	// Without a witness everything is passed on: better twice than never.
	p.witness, _ = gate.NewWitness()
	p.takeOver(common[:]...)
	if p.terminal = openTerminal(); p.terminal != nil && isWholeJob() {
		p.Lead, p.TakeTerminal = true, p.terminal.modes != nil
	}
	return p
}

func (p *Proxy) takeOver(signals ...syscall.Signal) {
	for _, sig := range signals {
		if !p.ignored.Has(sig) {
			signal.Notify(p.signals, sig)
		}
	}
}

func ends(sig syscall.Signal) bool {
	return sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP || sig == unix.SIGQUIT
}

// Interrupted returns a signal that came during set-up and means that the
// command should not start, or zero.
func (p *Proxy) Interrupted() syscall.Signal {
	for len(p.signals) > 0 {
		sig := (<-p.signals).(syscall.Signal)
		if ends(sig) {
			p.groupINT = sig == unix.SIGINT
			return sig
		}
		p.early = append(p.early, sig)
	}
	return 0
}

// Witness returns the socket for [gate.Spec], or -1. A command that is given it
// does not start before StartHelpers has been called.
func (p *Proxy) Witness() int {
	if p.witness == nil {
		return -1
	}
	return p.witness.Socket
}

// StartHelpers starts the witness, if it is not there yet.
func (p *Proxy) StartHelpers() {
	if p.witness != nil {
		p.witness.Start()
	}
}

// Helpers lists the processes that the proxy has started.
func (p *Proxy) Helpers() []int {
	if p.witness == nil || p.witness.PID == 0 {
		return nil
	}
	return []int{p.witness.PID}
}

// Started begins to pass signals to send, first those that came during set-up.
func (p *Proxy) Started(command int, send func(sig syscall.Signal, group bool) error) {
	p.command, p.done = command, make(chan struct{})
	pass := func(sig syscall.Signal) {
		toGroup := p.groupHad(sig)
		p.groupINT = p.groupINT || toGroup && sig == unix.SIGINT
		if ends(sig) && len(p.Ending) == 0 {
			p.Ending <- sig
		}
		if group, _ := unix.Getpgid(command); group != unix.Getpgrp() {
			_ = send(sig, toGroup)
		} else if !toGroup {
			_ = send(sig, false)
		}
	}
	for len(p.signals) > 0 {
		p.early = append(p.early, (<-p.signals).(syscall.Signal))
	}
	p.groupINT = slices.Contains(p.early, unix.SIGINT)
	go func() {
		defer close(p.done)
		for _, sig := range p.early {
			pass(sig)
		}
		for later := time.After(rareDelay); ; {
			select {
			case sig := <-p.signals:
				pass(sig.(syscall.Signal))
			case <-later:
				p.takeOver(rare[:]...)
				// The rest, which Go would drop, end this process and so the tree.
				for sig := syscall.Signal(firstRealTime); sig <= sigset.Max; sig++ {
					if sig != systemdHalt && !p.ignored.Has(sig) {
						sigset.Swap(sig, &sigset.Default)
					}
				}
			case <-p.quit:
				return
			}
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

// Stopped stops this process as the command was, so that a shell sees its job
// stop. It returns when the command should go on.
func (p *Proxy) Stopped(sig syscall.Signal) {
	// The news is stale if the whole job has been stopped and continued since.
	stopped := func() bool { return proc.Stopped(p.command) }
	if !stopped() {
		return
	}
	// A job that is brought to the foreground while it runs gets no signal.
	if (sig == unix.SIGTTIN || sig == unix.SIGTTOU) && p.Lead && p.terminal.lend(p.command) {
		return
	}
	p.asking.Lock()
	p.groupTSTP = p.groupTSTP || p.witness != nil && p.witness.Saw(unix.SIGTSTP)
	p.asking.Unlock()
	sigset.Raise(sig, stopped)
	if p.Lead {
		p.terminal.lend(p.command)
	}
}

// Ended lets the witness go, once the command has ended, so that its exit runs
// beside the rest of the tear-down. killedBy is as for Close.
func (p *Proxy) Ended(killedBy syscall.Signal) {
	if p.witness != nil && killedBy != unix.SIGINT { // Close has a question then
		p.witness.Kill()
	}
}

// Close ends the proxy. killedBy is the signal that ended the command, if one
// did, and so kept it from putting the terminal back.
func (p *Proxy) Close(killedBy syscall.Signal) {
	close(p.quit)
	if p.done != nil {
		<-p.done
	}
	// By then the process has likely exited, with its report written.
	time.AfterFunc(mergeWindow, func() { signal.Stop(p.signals) })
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
		sigset.Raise(unix.SIGINT, interrupted.Load)
	}
}
