package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memcap/memcap/supervisor"
)

func init() {
	register(&command{
		name: "metrics", rank: 54, operands: 1, run: metrics,
		usage:   []string{"[POOL]"},
		summary: "print your pools' figures in Prometheus's text format",
		about:   "A pool's figures take in the pools inside it, so don't add them up across levels.",
		flags:   []flag{poolFlag},
		examples: []example{{
			"Feed node_exporter's textfile collector, which must never see half a file",
			"memcap metrics > memcap.tmp && mv memcap.tmp memcap.prom",
		}},
	})
}

func metrics(in *invocation) error {
	pools, _, err := viewPools(in)
	if err != nil {
		return err
	}
	return show(metricsText(pools))
}

func metricsText(pools []supervisor.Pool) string {
	var out strings.Builder
	// A unit's name may hold backslashes.
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	type sampler func(value int64, labelAndValue ...string)
	family := func(name, kind, help string, samples func(supervisor.Pool, sampler)) {
		fmt.Fprintf(&out, "# HELP memcap_%s %s\n# TYPE memcap_%[1]s %[3]s\n", name, help, kind)
		for _, p := range pools {
			samples(p, func(value int64, labelAndValue ...string) {
				fmt.Fprintf(&out, `memcap_%s{pool="%s"`, name, escape.Replace(p.Name))
				for pair := range slices.Chunk(labelAndValue, 2) {
					fmt.Fprintf(&out, `,%s="%s"`, pair[0], escape.Replace(pair[1]))
				}
				fmt.Fprintf(&out, "} %d\n", value)
			})
		}
	}
	family("pool_limit_bytes", "gauge", "The pool's limit.", func(p supervisor.Pool, sample sampler) {
		sample(p.Limit)
	})
	family("pool_use_bytes", "gauge", "Memory in use, without page cache.", func(p supervisor.Pool, sample sampler) {
		sample(p.Use)
	})
	family("pool_reserved_bytes", "gauge", "Memory promised to running commands.", func(p supervisor.Pool, sample sampler) {
		sample(p.Reserved)
	})
	family("pool_runs", "gauge", "Live runs.", func(p supervisor.Pool, sample sampler) {
		sample(int64(p.Running), "state", "running")
		sample(int64(p.Waiting), "state", "waiting")
		sample(int64(p.Background), "state", "background")
	})
	family("pool_finished_runs_total", "counter", "Runs that have ended, and OOMs in shells.", func(p supervisor.Pool, sample sampler) {
		for _, verdict := range slices.Sorted(maps.Keys(p.Finished)) {
			sample(p.Finished[verdict], "verdict", string(verdict))
		}
	})
	family("unit_use_bytes", "gauge", "Memory in use by a unit in the pool, without page cache.", func(p supervisor.Pool, sample sampler) {
		for _, unit := range p.Units {
			sample(unit.Use, "unit", unit.Name)
		}
	})
	family("unit_oom_kills_total", "counter", "Processes that the kernel has killed in a unit in the pool.", func(p supervisor.Pool, sample sampler) {
		for _, unit := range p.Units {
			sample(unit.OOMKills, "unit", unit.Name)
		}
	})
	return out.String()
}
