package supervisor

import (
	"context"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/pool"
)

// Pool is a shared budget as it stands. Its figures take in the pools inside it,
// and sizes are in bytes.
//
// Pools belong to the calling user, and need Linux. They are kept in
// $MEMCAP_STATE_DIR, else $XDG_STATE_HOME/memcap, else ~/.local/state/memcap.
type Pool struct {
	// Name is the full name, such as "agents/alice".
	Name  string `json:"name"`
	Limit int64  `json:"limit_bytes"`
	// Use is that of the runs and the Units. It leaves out page cache.
	Use int64 `json:"use_bytes"`
	// Reserved is what has been promised to the running commands.
	Reserved int64 `json:"reserved_bytes"`

	Running    int `json:"running"`
	Waiting    int `json:"waiting"`
	Background int `json:"background"`
	// Finished counts the runs that have ended, by verdict, and each OOM in a shell.
	// A reboot may reset it.
	Finished map[classify.Verdict]int64 `json:"finished"`

	// Units are those directly in the slice of one of root's pools.
	Units []PoolUnit `json:"units"`
}

// PoolUnit is a systemd unit that has joined a pool, as [PoolDropIn] has it do.
type PoolUnit struct {
	Name string `json:"name"`
	Use  int64  `json:"use_bytes"`
	// OOMKills counts the processes that the kernel has killed in the unit since
	// it started, for whatever limit.
	OOMKills int64 `json:"oom_kills"`
}

// PoolRun is a live run in a pool. What is nil is unknown, or not in force.
type PoolRun struct {
	ID   string `json:"id"`
	Pool string `json:"pool"`
	// Program is the base name of the command's first word, made printable.
	Program string `json:"program"`
	// State is "waiting", "running" or "background".
	State string `json:"state"`
	// Since is when the run began to wait or, after that, to run.
	Since    time.Time `json:"since"`
	PID      *int      `json:"pid"`
	Backend  *Backend  `json:"backend"`
	Use      *int64    `json:"use_bytes"`
	Limit    *int64    `json:"limit_bytes"`
	Reserved int64     `json:"reserved_bytes"`
}

// SetPool creates a pool, or resizes one even while it is in use. A pool inside
// another is named as in "agents/alice", and its parent must exist. The warnings
// say where limits don't add up, or could not be passed on to the kernel.
func SetPool(ctx context.Context, name string, limit int64) (warnings []string, err error) {
	var unapplied []string
	warnings, err = pool.Set(name, limit, func(chain []pool.Level, runs []pool.Run) {
		unapplied = applyPool(ctx, chain, runs)
	})
	return append(warnings, unapplied...), err
}

// RemovePool deletes a pool that holds no run, unit or other pool. Its history
// stays.
func RemovePool(name string) error {
	return pool.Remove(name, func(last bool) error { return releasePool(name, last) })
}

// Pools returns the named pool and those inside it, or with "" all pools, each
// straight before those inside it; and their live runs, oldest first.
func Pools(name string) ([]Pool, []PoolRun, error) {
	statuses, live, err := pool.View(name)
	if err != nil {
		return nil, nil, err
	}
	pools, unitsOf := make([]Pool, len(statuses)), poolUnits()
	for i, s := range statuses {
		pools[i] = Pool{
			Name: s.Name, Limit: s.Limit, Use: s.Use, Reserved: s.Reserved,
			Running: s.Running, Waiting: s.Waiting, Background: s.Background,
			Finished: map[classify.Verdict]int64{}, Units: append([]PoolUnit{}, unitsOf(s.Name)...),
		}
		for verdict, n := range s.Verdicts {
			pools[i].Finished[classify.Verdict(verdict)] = n
		}
		for _, unit := range pools[i].Units {
			for j := range pools[:i+1] {
				if pool.Within(s.Name, pools[j].Name) {
					pools[j].Use += unit.Use
				}
			}
		}
	}
	runs := make([]PoolRun, len(live))
	for i, r := range live {
		runs[i] = PoolRun{
			ID: r.ID, Pool: r.Pool, Program: r.Program, State: r.State, Since: r.Since.UTC().Truncate(time.Millisecond),
			PID: orNull(r.PID), Backend: orNull(Backend(r.Backend)),
			Use: r.Use, Limit: orNull(r.Limit), Reserved: r.Reserve,
		}
	}
	return pools, runs, nil
}

// KillRun cancels one of the user's runs in a pool, be it waiting, running or in
// the background, and waits until it has ended or ctx is done.
func KillRun(ctx context.Context, id string) error { return pool.Cancel(ctx, id) }

// PoolDropIn returns the settings that put a system service, under whatever
// account, in one of root's pools. The warnings say if that would not limit it.
func PoolDropIn(name string) (text string, warnings []string, err error) {
	if _, err := pool.Lookup(name); err != nil {
		return "", nil, err
	}
	// With any other OOMPolicy, a kill in one command would stop the service.
	text = "[Service]\nSlice=" + pool.SliceName(name) + "\nDelegate=yes\nOOMPolicy=continue\n"
	if !sliceIsPermanent(name) {
		warnings = append(warnings, "systemd has no lasting limit for "+pool.SliceName(name)+
			", so a unit in it would not be capped: on a machine that systemd runs, set the pool as root, with root's own HOME and no other state directory")
	}
	return text, warnings, nil
}
