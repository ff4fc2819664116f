package main

import (
	"context"
	"sync"
	"time"

	"github.com/memcap/memcap/supervisor"
)

func init() {
	register(&command{
		name: "kill", rank: 52, operands: anyNumber, run: killRuns,
		usage:   []string{"[--json] ID..."},
		summary: "cancel runs in your pools",
		about: "A running command gets SIGTERM, then SIGKILL after its --kill-after, and the verdict canceled. " +
			"A waiting one never starts. This returns when they have ended, or fails after 30 seconds.",
		flags:    []flag{jsonFlag},
		examples: []example{{"Cancel a run that memcap ps lists", "memcap kill k3v9x2ab"}},
	})
}

func killRuns(in *invocation) error {
	if len(in.args) == 0 {
		return in.usageError("give the ID of a run, from memcap ps")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	results := make([]struct {
		ID    string  `json:"id"`
		Ended bool    `json:"ended"`
		Error *string `json:"error"`
	}, len(in.args))
	var wg sync.WaitGroup
	for i, id := range in.args {
		wg.Go(func() {
			err := supervisor.KillRun(ctx, id)
			if results[i].ID, results[i].Ended = id, err == nil; err != nil {
				results[i].Error = new(err.Error())
			}
		})
	}
	wg.Wait()

	var status error
	for _, r := range results {
		if !r.Ended {
			say(*r.Error)
			status = exitStatus(supervisor.ExitFailure)
		}
	}
	if in.on("json") {
		if err := showListing(map[string]any{"runs": results}); err != nil {
			return err
		}
	}
	return status
}
