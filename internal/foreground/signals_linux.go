package foreground

import (
	"bytes"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/internal/sigset"
)

// passed are the signals that are meant for the command.
var passed = [...]syscall.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2,
	unix.SIGALRM, unix.SIGABRT, unix.SIGWINCH, unix.SIGTSTP, unix.SIGCONT,
}

// interrupted is set once a command has died of its group's SIGINT.
var interrupted atomic.Bool

// A Proxy passes this process's signals on to the command, which shares its
// process group, and so must not be sent what the whole group has had.
type Proxy struct {
	// Ending is closed when a signal has come that would end most programs.
	Ending <-chan struct{}

	ending   chan struct{}
	signals  chan os.Signal
	witness  *gate.Witness
	terminal *terminal
	command  int
	groupINT bool
	done     chan struct{}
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
	p.terminal = openTerminal()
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
			toGroup := p.witness != nil && p.witness.Saw(sig)
			p.note(sig, toGroup)
			// A command that has made a group of its own would, bare, have led ours.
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

func (p *Proxy) note(sig syscall.Signal, toGroup bool) {
	p.groupINT = p.groupINT || toGroup && sig == unix.SIGINT
	if p.ending != nil && (sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP || sig == unix.SIGQUIT) {
		close(p.ending)
		p.ending = nil
	}
}

// Stopped stops this process as the command was, so that a shell sees its job
// stop. It returns once the job is continued.
func (p *Proxy) Stopped(sig syscall.Signal) {
	// The note is stale if the whole job has been stopped and continued since.
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(p.command) + "/status")
	if !bytes.Contains(status, []byte("\nState:\tT")) {
		return
	}
	if (sig == unix.SIGTTIN || sig == unix.SIGTTOU) && p.terminal.lend(p.command) {
		return
	}
	sigset.Raise(sig)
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
		p.groupINT = p.groupINT || killedBy == unix.SIGINT && p.witness.Saw(unix.SIGINT)
		p.witness.Close()
	}
	interrupted.Store(p.groupINT && killedBy == unix.SIGINT)
	p.terminal.close(killedBy != 0)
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
