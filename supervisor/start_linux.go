package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/enclosing"
	"github.com/memcap/memcap/internal/foreground"
	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/internal/keeper"
	"github.com/memcap/memcap/internal/pool"
	"github.com/memcap/memcap/internal/sigset"
	"github.com/memcap/memcap/internal/size"
	"github.com/memcap/memcap/internal/stream"
)

// platform is the part of a run that only Linux has. Each pointer is nil until
// its step, and release frees those that are not.
type platform struct {
	ticket  *pool.Ticket
	keeper  *keeper.Handle
	proxy   *foreground.Proxy
	setup   *backend.Setup
	stdio   *stream.Stdio
	session *session
	end     *keeper.Note

	here    cgroupfs.Place
	hereErr error
	outer   enclosing.Cgroup
	// sharedKills is the enclosing kill counter at the start, if it was read.
	sharedKills *int64
	// addressSpace is the command's soft RLIMIT_AS, ours or inherited, or negative.
	addressSpace int64

	sentKill atomic.Bool
	killedBy syscall.Signal
	detached bool
}

func (r *run) start(ctx context.Context) error {
	c := &r.cmd
	path, err := lookPath(c.program(), c.Dir, c.Env)
	if err != nil {
		return err
	}
	var outerRuns []string
	if list := os.Getenv(marker); list != "" {
		outerRuns = strings.Split(list, ":")
	}
	if c.Pool != "" {
		if err := r.admit(ctx, outerRuns); err != nil {
			return err
		}
	}
	// The keeper starts up while the backend is prepared.
	ignored := sigset.Ignored()
	if r.keeper, err = keeper.Spawn(c.KeeperPath); err != nil {
		return fmt.Errorf("can't start memcap's keeper process: %w; check that /proc is mounted and that no limit on processes or files is reached", err)
	}
	if c.Standalone {
		r.proxy = foreground.New(ignored)
	}
	r.here, r.hereErr = cgroupfs.Locate(0)
	if r.setup, err = r.choose(ctx); err != nil {
		return err
	}
	r.describeSetup()
	if r.proxy != nil {
		if r.killedBy = r.proxy.Interrupted(); r.killedBy != 0 {
			return interruption(r.killedBy)
		}
	}
	plan := r.plan(path, markedEnv(c.Env, append(outerRuns, r.res.ID)), ignored)
	if err := r.launch(plan); err != nil {
		return err
	}
	if r.ticket != nil {
		r.ticket.Started(r.pid, string(r.res.Backend), r.setup.Cgroup)
	}
	if r.proxy != nil {
		r.proxy.Started(r.pid, r.keeper.Signal)
	}
	r.emit(Event{Kind: EventStarted})
	r.stdio.Started()
	go r.supervise(ctx)
	return nil
}

// describeSetup records what is really in force, and what lies around it.
func (r *run) describeSetup() {
	res, setup := r.res, r.setup
	if setup.Memory != res.Limit {
		res.Limit, res.LimitSource = setup.Memory, "the caller's cgroup"
	}
	res.Enforced = res.Limit > 0 && res.Backend != None
	r.notice(setup.Warnings...)
	r.noticeUnhonoured()

	switch {
	case res.Backend == Cgroup:
		r.outer = enclosing.At(r.here.At(filepath.Dir(setup.Cgroup)))
	case res.Backend == Systemd: // above the scope, which is ours
		r.outer = enclosing.At(r.here.At(filepath.Dir(filepath.Dir(setup.Cgroup))))
	case r.hereErr == nil:
		r.outer = enclosing.At(r.here)
	}
	if kills, ok := r.outer.Kills(); ok {
		r.sharedKills = &kills
	}
	most := res.Limit
	if r.ticket != nil {
		if setup.Cgroup != "" { // then the pool is itself an enclosing limit
			return
		}
		budget := tightest(r.ticket.Chain()).Limit
		most = min(cmp.Or(most, budget), budget)
	}
	if room, ok := r.outer.Room(); ok && most > room {
		res.Warnings = append(res.Warnings, fmt.Sprintf("the ceiling of %s does not fit in the %s left under the enclosing limit of %s (cgroup %s)",
			size.Format(most), size.Format(max(room, 0)), size.Format(r.outer.Limit), r.outer.Name))
	}
}

func (r *run) plan(path string, env []string, ignored sigset.Set) *keeper.Plan {
	c, setup := &r.cmd, r.setup
	capped := r.res.Enforced
	plan := &keeper.Plan{
		Path: path, Dir: c.Dir, Args: c.Args, Env: env, Ignored: ignored,
		Cgroup: setup.Cgroup, Limit: r.res.Limit, Swap: r.swap(),
		Enforce:       capped && setup.Watch,
		Headroom:      capped && setup.Watch && !c.NoHeadroom && r.outer.Limit > 0,
		Thrash:        capped && !c.AllowThrashing,
		RaiseOOMScore: capped,
		KillTree:      c.OnOOM == KillTree, StopRest: c.OnOOM == KillAndStop,
		Timeout: c.Timeout, KillAfter: max(c.KillAfter, 0),
		KeepBackground: c.KeepBackground, Session: c.Session,
		ReportStops: c.Standalone && os.Getpid() != 1, // which can't stop itself
	}
	if r.ticket != nil {
		// Only a run that is held to what it has reserved is never to blame.
		plan.RaiseOOMScore = !capped || c.Reserve < r.res.Limit
	}
	if r.proxy != nil {
		plan.Lead, plan.TakeTerminal = r.proxy.Lead, r.proxy.TakeTerminal
	}
	space := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Getrlimit(unix.RLIMIT_AS, &space)
	for _, limit := range setup.Rlimits {
		plan.Rlimits = append(plan.Rlimits, gate.Rlimit{Resource: unix.RLIMIT_AS, Soft: limit.Soft, Hard: limit.Hard})
		plan.SealRlimits = limit.Hard != unix.RLIM_INFINITY
		space.Cur = limit.Soft
	}
	r.addressSpace = int64(space.Cur)
	plan.AddressSpace = max(r.addressSpace, 0)
	return plan
}

// launch connects the streams and has the keeper start the command.
func (r *run) launch(plan *keeper.Plan) error {
	c := &r.cmd
	config := &stream.Config{
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr,
		RelayAll: c.MaxOutput > 0 || c.Log != nil, NewTap: r.newTap,
	}
	if c.Session {
		r.session = newSession(r)
		config.Hooks = &stream.Hooks{Before: r.session.catchUp, After: r.session.checkText}
	}
	stdio, err := stream.Open(config)
	if err != nil {
		return fmt.Errorf("can't connect the command's input and output: %w; check the limit on open files", err)
	}
	files := stdio.Files[:]
	for _, f := range c.ExtraFiles {
		files = append(files, int(f.Fd())) // -1 for nil
	}
	reservation, witness := -1, -1
	if r.proxy != nil {
		witness = r.proxy.Witness()
	}
	if r.ticket != nil {
		file, slot := r.ticket.Handle()
		reservation, plan.PoolSlot = int(file.Fd()), slot
	}
	if r.pid, err = r.keeper.Start(plan, files, reservation, witness, func() { r.startHelpers() }); err != nil {
		stdio.Abort()
		return r.startError(err)
	}
	r.stdio = stdio
	return nil
}

// startHelpers starts and lists the processes that a Standalone run needs beside
// the keeper. A fork is dear, so it waits for an idle moment unless a backend asks.
func (r *run) startHelpers() []int {
	if r.proxy == nil {
		return nil
	}
	r.proxy.StartHelpers()
	return r.proxy.Helpers()
}

func (r *run) startError(err error) error {
	failed, ok := errors.AsType[*gate.Error](err)
	switch {
	case ok && failed.Step == gate.StepExec && failed.Errno == unix.ENOMEM:
		return fmt.Errorf("can't start %q: it does not fit in its memory limit; raise the limit", r.cmd.Args[0])
	case ok && failed.Step == gate.StepExec:
		return newProgramError(r.cmd.program(), failed.Errno)
	case ok && failed.Step == gate.StepCgroup:
		return fmt.Errorf("can't %w; memcap must run inside the subtree that holds %s", err, r.setup.Cgroup)
	case errors.Is(err, keeper.ErrLostLate):
		r.endOrphans()
		r.res.Verdict = classify.Canceled
		return fmt.Errorf("%w, so the command was killed; find what killed the keeper, then run it again", err)
	case errors.Is(err, keeper.ErrLost):
		return fmt.Errorf("%w; check that %s is this version of memcap, and can start under the limits that it inherits",
			err, cmp.Or(r.cmd.KeeperPath, "this program"))
	}
	return fmt.Errorf("can't start the command: %w; check the limits on processes and open files", err)
}

func (r *run) signal(sig os.Signal) error {
	number, ok := sig.(syscall.Signal)
	if !ok {
		return fmt.Errorf("%v is not a signal of this system", sig)
	}
	if number == unix.SIGKILL {
		r.sentKill.Store(true)
	}
	if r.keeper.Signal(number, false) != nil {
		return os.ErrProcessDone
	}
	return nil
}

// release ends whatever start began, in reverse.
func (r *run) release() {
	if r.stdio != nil {
		r.stdio.Close()
	}
	if r.proxy != nil {
		r.proxy.Close(r.killedBy)
	}
	if r.keeper != nil && !r.detached {
		r.keeper.Close()
		if r.setup != nil && r.setup.Cgroup != "" { // in case the keeper was killed
			_ = cgroupfs.Destroy(r.setup.Cgroup, 0)
			pool.Leave(r.setup.Cgroup)
		}
	}
	if r.setup != nil && r.setup.Undo != nil && !r.detached {
		r.setup.Undo()
	}
	if r.ticket != nil {
		r.leavePool()
	}
}
