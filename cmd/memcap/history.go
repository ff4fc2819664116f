package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/memcap/memcap/supervisor"
)

func init() {
	register(&command{
		name: "history", rank: 53, operands: 1, run: history,
		usage:   []string{"[--summary] [--last N] [--json] [POOL]"},
		summary: "show how the runs of your pools ended, and their peaks",
		about: "The last ten to twenty thousand runs are kept, with the program's name and no arguments.\n\n" +
			"With --summary, SUGGESTED is the limit that would have served every run of the program. " +
			"After \">\" it is a lower bound, as some run was cut short.",
		flags: []flag{
			{name: "summary", help: "per program: p50 and p95 of the peaks, OOM count, and a limit to set"},
			{name: "last", short: "n", arg: "N", help: "only the latest N runs"},
			jsonFlag, poolFlag,
		},
		examples: []example{
			{"Show one agent's latest runs", "memcap history --last 20 agents/alice"},
			{"Find the limit that each program needs", "memcap history --summary"},
		},
	})
}

func history(in *invocation) error {
	name, err := poolOperand(in)
	if err != nil {
		return err
	}
	records, err := supervisor.PoolHistory(name)
	if err != nil {
		return err
	}
	if value, given := in.lookup("last"); given {
		n, err := strconv.Atoi(value)
		if err != nil || n < 1 {
			return fmt.Errorf("--last: %.64q is not a number of runs; write --last 20", value)
		}
		records = records[max(0, len(records)-n):]
	}
	switch {
	case in.on("summary") && in.on("json"):
		return showListing(map[string]any{"programs": supervisor.SummarizeHistory(records)})
	case in.on("summary"):
		return show(summaryTable(supervisor.SummarizeHistory(records)).String())
	case in.on("json"):
		return showListing(map[string]any{"runs": records})
	}
	return show(historyTable(records).String())
}

func historyTable(records []supervisor.PoolRecord) *table {
	t := newTable("ENDED", "ID", "POOL", "VERDICT", ">EXIT", ">PEAK", ">LIMIT", ">WAIT", ">TIME", "PROGRAM")
	for _, r := range records {
		verdict := string(r.Verdict)
		if r.Cause != nil {
			verdict += "/" + string(*r.Cause)
		}
		t.add(r.EndedAt.Local().Format(time.DateTime), r.ID, r.Pool, verdict, valueCell(r.ExitCode), useCell(r.Peak), limitCell(r.Limit),
			timeCell(time.Duration(r.WaitMS)*time.Millisecond), timeCell(time.Duration(r.WallMS)*time.Millisecond), r.Program)
	}
	return t
}

func summaryTable(programs []supervisor.ProgramSummary) *table {
	t := newTable("PROGRAM", ">RUNS", ">OOM", ">P50", ">P95", ">MAX", ">SUGGESTED")
	for _, p := range programs {
		suggested := limitCell(p.Suggested)
		if p.AtLeast && p.Suggested != nil {
			suggested = ">" + suggested
		}
		t.add(p.Program, strconv.Itoa(p.Runs), strconv.Itoa(p.OOMs), useCell(p.P50), useCell(p.P95), useCell(p.Max), suggested)
	}
	return t
}
