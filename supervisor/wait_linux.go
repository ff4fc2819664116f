package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/keeper"
	"github.com/memcap/memcap/internal/pool"
	"github.com/memcap/memcap/internal/proc"
	"github.com/memcap/memcap/internal/sigset"
)

const (
	// keeperPatience is more than a keeper spends on a tree that will not die.
	keeperPatience = 12 * time.Second
	// orphanPatience bounds the clean-up after a keeper that was killed.
	orphanPatience = 5 * time.Second
)

// supervise follows the keeper until the command has ended.
func (r *run) supervise(ctx context.Context) {
	began := time.Now()
	stop := r.guard(ctx)
	end, err := r.follow()
	stop()
	if err != nil {
		end = r.endOrphans()
		end.Wall = time.Since(began)
	}
	r.end = end
	if r.session != nil {
		close(r.session.over)
	}

	facts := r.facts(&end.Evidence)
	switch status := end.Status; {
	case !end.Exited:
		facts.ExitCode = ExitOOM
	case status.Signaled():
		r.killedBy, r.res.Signal = status.Signal(), sigset.Name(status.Signal())
		facts.Signal, facts.ExitCode = int(status.Signal()), 128+int(status.Signal())
	default:
		facts.ExitCode = status.ExitStatus()
	}
	if r.proxy != nil {
		r.proxy.Ended(r.killedBy)
	}
	r.measure(end, facts.ExitCode)
	drained := r.drain(ctx, &facts, began)
	if r.session != nil && drained {
		r.session.flush()
	}
	if err != nil {
		// Unless the kernel took the keeper for memory, the kill is our own.
		if classify.Judge(facts).Verdict == classify.OOM {
			r.notice(err.Error())
			err = nil
		} else {
			facts.Ended, r.res.ExitCode = classify.Canceled, ExitFailure
			err = fmt.Errorf("%w, so the command was killed; find what killed the keeper, then run it again", err)
		}
	} else if drained {
		if err = r.stdio.Err(); err != nil { // so the command has not succeeded
			facts.ExitCode, r.res.ExitCode = cmp.Or(facts.ExitCode, ExitFailure), cmp.Or(r.res.ExitCode, ExitFailure)
			err = fmt.Errorf("%w; mend that and run it again", err)
		}
	}
	r.noticeEnd(end)
	r.conclude(facts, r.stdio.Stdout, r.stdio.Stderr, end.Repeated)
	if end.Lingers {
		var pairs []int
		if drained {
			pairs = r.stdio.Pairs()
		}
		r.keeper.Detach(pairs)
		r.detached = true
	}
	r.finish(err)
}

// guard passes a cancellation on, and kills a keeper that has not ended the run
// long after it should have.
func (r *run) guard(ctx context.Context) (stop func()) {
	if ctx.Done() == nil && r.cmd.Timeout == 0 {
		return func() {}
	}
	over := make(chan struct{})
	go func() {
		select {
		case <-over:
			return
		case <-r.timeout(0):
		case <-ctx.Done():
			r.keeper.Cancel()
		}
		// In steps, so that time spent stopped does not count.
		for left := max(r.cmd.KillAfter, 0) + keeperPatience; left > 0; left -= time.Second {
			select {
			case <-over:
				return
			case <-time.After(time.Second):
			}
		}
		r.keeper.Kill()
	}()
	return func() { close(over) }
}

// timeout fires when what is left of the Cmd's Timeout has passed, if it has one.
func (r *run) timeout(used time.Duration) <-chan time.Time {
	if r.cmd.Timeout == 0 {
		return nil
	}
	return time.After(r.cmd.Timeout - used)
}

func (r *run) follow() (*keeper.Note, error) {
	for {
		r.stdio.Tend(r.keeper.Socket())
		note, err := r.keeper.Next()
		switch {
		case err != nil || note.Kind == keeper.Ended:
			return note, err
		case note.Kind == keeper.Stopped:
			r.proxy.Stopped(note.Signal)
			r.keeper.Resumed()
		case note.Kind == keeper.Incident:
			r.session.incident(&note.Evidence)
		case note.Kind == keeper.Synced:
			r.session.synced()
		}
	}
}

// endOrphans does the work of a keeper that was killed, as far as it can be done
// from outside: without a cgroup, the tree is known only by its marker.
func (r *run) endOrphans() *keeper.Note {
	end := new(keeper.Note)
	r.killedBy = unix.SIGKILL
	if dir := r.setup.Cgroup; dir != "" {
		end.Counts, end.Counted = cgroupfs.ReadCounts(dir)
		if err := cgroupfs.Destroy(dir, orphanPatience); err != nil {
			end.Warnings = append(end.Warnings, "left behind: "+err.Error())
		}
		pool.Leave(dir)
		return end
	}
	for deadline := time.Now().Add(orphanPatience); proc.KillMarked(marker, r.res.ID) > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	return end
}

func (r *run) facts(e *keeper.Evidence) classify.Facts {
	f := r.baseFacts()
	f.SentKill, f.AddressSpace = r.sentKill.Load(), r.addressSpace
	f.Peak, f.PeakAddressSpace = e.Peak, e.PeakAddressSpace
	f.OuterLimit, f.OuterName = r.outer.Limit, r.outer.Name
	switch e.Killed {
	case "":
	case keeper.ForTimeout, keeper.ForCancel:
		f.Ended = classify.Verdict(e.Killed)
	default:
		f.Ended, f.EndedFor = classify.OOM, classify.Cause(e.Killed)
	}
	if e.Pool != "" {
		f.Pool, f.PoolLimit = e.Pool, e.PoolLimit
	} else if r.ticket != nil {
		chain := r.ticket.Chain()
		f.PoolLimit = chain[len(chain)-1].Limit
	}
	for _, victim := range e.Victims {
		f.Victims = append(f.Victims, classify.Process(victim))
	}
	if e.Largest.PID != 0 {
		f.Largest = new(classify.Process(e.Largest))
	}
	if n := e.Counts; e.Counted {
		f.Counters = &classify.Counters{LocalOOM: n.LocalOOM, OOM: n.OOM, Kills: n.Kills, OOMDKills: n.OOMDKills, PoolOOM: e.PoolOOM}
	} else if r.sharedKills != nil {
		if kills, ok := r.outer.Kills(); ok {
			f.SharedKills = new(kills - *r.sharedKills)
		}
	}
	return f
}

func (r *run) measure(end *keeper.Note, status int) {
	res := r.res
	res.Wall, res.Leftovers = end.Wall, end.Leftovers
	if end.Exited {
		res.CPU = &end.CPU
	}
	highest := &end.Evidence
	if r.session != nil && r.session.highest.Peak > end.Peak {
		highest = &r.session.highest
	}
	if highest.Peak > 0 {
		if res.Peak, res.PeakSource = new(highest.Peak), "sampled"; highest.PeakFromCgroup {
			res.PeakSource = "cgroup"
		}
	}
	// A shell may see its child die, and exit, before the same kill reaches it.
	groupKilled := r.cmd.OnOOM == KillTree && end.Counts.LocalOOM > 0 && end.Counts.Kills > 0
	switch {
	case end.TimedOut:
		res.ExitCode = ExitTimeout
	case end.TreeKilled || groupKilled:
		res.ExitCode = ExitOOM
	default:
		res.ExitCode = status
	}
}

func (r *run) noticeEnd(end *keeper.Note) {
	r.notice(end.Warnings...)
	if n := end.Leftovers; n > 0 && !end.Lingers {
		noun := "processes"
		if n == 1 {
			noun = "process"
		}
		r.notice(fmt.Sprintf("ended %d leftover background %s; use --keep-background to keep such processes", n, noun))
	}
}
