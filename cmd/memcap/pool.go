package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/pool"
	"github.com/memcap/memcap/internal/size"
	"github.com/memcap/memcap/supervisor"
)

func init() {
	register(&command{
		name: "pool set", rank: 40, operands: 1, run: poolSet,
		usage:   []string{"NAME --memory SIZE"},
		summary: "create or resize a shared budget",
		about: "All commands that are run with --pool NAME may together use SIZE. A pool inside another is named " +
			"PARENT/CHILD. Pools belong to their user, survive a reboot, and can be resized while in use.",
		flags: []flag{{name: "memory", short: "m", arg: "SIZE", help: "the budget, such as 8G or 50%"}},
		examples: []example{
			{"Give all agents 8 GiB", "memcap pool set agents --memory 8G"},
			{"Give one of them 2 GiB of that", "memcap pool set agents/alice --memory 2G"},
		},
	})
	register(&command{
		name: "pool list", rank: 41, operands: 1, run: poolList,
		usage:    []string{"[--json] [NAME]"},
		summary:  "show the pools, their use and their OOM counts",
		about:    "A pool's figures take in the pools inside it. For root, the units that have joined a pool are listed too.",
		flags:    []flag{jsonFlag},
		examples: []example{{"Show all pools", "memcap pool list"}},
	})
	register(&command{
		name: "pool remove", rank: 42, operands: 1, run: poolRemove,
		usage:    []string{"NAME"},
		summary:  "delete a pool that is not in use",
		examples: []example{{"Delete a pool", "memcap pool remove agents/alice"}},
	})
	register(&command{
		name: "pool unit", rank: 43, operands: 1, run: poolUnit,
		usage:   []string{"NAME"},
		summary: "print the drop-in that puts a service in one of root's pools",
		about: "The kernel then holds all of the service to the pool's limit, whichever User= it has. " +
			"Start the agent in it with memcap delegate, to give each of its commands a cgroup.",
		examples: []example{{"Put a service in a pool", "memcap pool unit agents/alice > /etc/systemd/system/alice.service.d/pool.conf"}},
	})
}

// poolOperand returns the pool that a command is about, or "" for all of them.
func poolOperand(in *invocation) (string, error) {
	name, given := in.lookup("pool")
	if len(in.args) > 0 {
		if given {
			return "", in.usageError("name the pool once")
		}
		name, given = in.args[0], true
	}
	if !given {
		return "", nil
	}
	return name, pool.CheckName(name)
}

func poolSet(in *invocation) error {
	value, given := in.lookup("memory")
	if len(in.args) == 0 || !given {
		return in.usageError("a pool needs a name and a size")
	}
	limit, err := size.Parse(value, config.Total)
	if err != nil {
		return fmt.Errorf("--memory: %w", err)
	}
	warnings, err := supervisor.SetPool(context.Background(), in.args[0], limit)
	for _, w := range warnings {
		say("warning: " + w)
	}
	return err
}

func poolRemove(in *invocation) error {
	if len(in.args) == 0 {
		return in.usageError("name the pool")
	}
	return supervisor.RemovePool(in.args[0])
}

func poolUnit(in *invocation) error {
	if len(in.args) == 0 {
		return in.usageError("name the pool")
	}
	text, warnings, err := supervisor.PoolDropIn(in.args[0])
	if err != nil {
		return err
	}
	for _, w := range warnings {
		say("warning: " + w)
	}
	return show(text)
}

func poolList(in *invocation) error {
	pools, _, err := viewPools(in)
	if err != nil {
		return err
	}
	if in.on("json") {
		return showListing(map[string]any{"pools": pools})
	}
	return show(poolTable(pools).String())
}

func viewPools(in *invocation) ([]supervisor.Pool, []supervisor.PoolRun, error) {
	name, err := poolOperand(in)
	if err != nil {
		return nil, nil, err
	}
	return supervisor.Pools(name)
}

func poolTable(pools []supervisor.Pool) *table {
	t := newTable("POOL", ">USE", ">LIMIT", ">RESERVED", ">RUNNING", ">WAITING", ">BACKGROUND", ">OOM")
	for _, p := range pools {
		ooms := p.Finished[classify.OOM]
		for _, inner := range pools {
			for _, unit := range inner.Units {
				if pool.Within(inner.Name, p.Name) {
					ooms += unit.OOMKills
				}
			}
		}
		t.add(p.Name, useCell(&p.Use), size.Format(p.Limit), size.Format(p.Reserved),
			strconv.Itoa(p.Running), strconv.Itoa(p.Waiting), strconv.Itoa(p.Background), fmt.Sprint(ooms))
		for _, unit := range p.Units {
			t.add("  "+unit.Name, useCell(&unit.Use), "-", "-", "-", "-", "-", fmt.Sprint(unit.OOMKills))
		}
	}
	return t
}
