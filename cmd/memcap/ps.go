package main

import (
	"time"

	"github.com/memcap/memcap/internal/size"
	"github.com/memcap/memcap/supervisor"
)

func init() {
	register(&command{
		name: "ps", rank: 50, operands: 1, run: ps,
		usage:   []string{"[--json] [POOL]"},
		summary: "list the running, waiting and background runs of your pools",
		about:   "USE leaves out page cache. TIME is how long a run has waited or, once it has started, run.",
		flags:   []flag{jsonFlag, poolFlag},
		examples: []example{
			{"List every run in a pool", "memcap ps"},
			{"List one agent's runs, for a script", "memcap ps --json agents/alice"},
		},
	})
}

func ps(in *invocation) error {
	pools, runs, err := viewPools(in)
	if err != nil {
		return err
	}
	if in.on("json") {
		return showListing(map[string]any{"pools": pools, "runs": runs})
	}
	return show(runTable(runs, time.Now()).String())
}

func runTable(runs []supervisor.PoolRun, now time.Time) *table {
	t := newTable("ID", "POOL", "STATE", ">USE", ">LIMIT", ">RESERVED", ">TIME", ">PID", "PROGRAM")
	for _, r := range runs {
		t.add(r.ID, r.Pool, r.State, useCell(r.Use), limitCell(r.Limit), size.Format(r.Reserved),
			timeCell(now.Sub(r.Since)), valueCell(r.PID), r.Program)
	}
	return t
}
