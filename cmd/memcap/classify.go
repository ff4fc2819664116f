package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/sigset"
	"github.com/memcap/memcap/supervisor"
)

var (
	classifyBackends = []string{"cgroup", "systemd", "rlimit", "watch", "none"}
	classifyOutputs  = []string{"agent", "json"}
)

func init() {
	register(&command{
		name: "classify", rank: 20, operands: anyNumber, wraps: true,
		usage:   []string{"--exit-code N [flags] [-- COMMAND [ARG...]] < OUTPUT"},
		summary: "give the verdict on output that was captured elsewhere",
		about: `Reads a command's output on stdin, and gives a verdict from that and its status alone. COMMAND is not run; it shapes the hint, and tells a grep of a crash from a crash.

Variables and files are not read, since they need not be what the command ran under. The exit status is 0 whatever the verdict.`,
		flags: []flag{
			{name: "exit-code", arg: "N", help: "the command's status; SIGKILL may be 137 or -9"},
			{name: "backend", arg: "NAME", choices: classifyBackends, help: "what held the ceiling; ulimit -v is rlimit"},
			{name: "memory", short: "m", arg: "SIZE", help: "the ceiling that it ran under"},
			{name: "output", arg: "MODE", choices: classifyOutputs, help: "print bounded text with the hint first, as by default, or the report"},
			{name: "max-output", arg: "SIZE", help: "how much output to keep, as head and tail (default 32K)"},
		},
		examples: []example{
			{"Judge a command that ran under ulimit -v", "memcap classify --exit-code 2 --backend rlimit -m 800M < output.txt"},
			{"Get the report for a status from Python's subprocess", "memcap classify --exit-code -9 --output json -- kubectl get pods -A < output.txt"},
		},
		run: classifyInput,
	})
}

func classifyInput(in *invocation) error {
	facts, err := givenFacts(in)
	mode, modeErr := choice(in, "output", classifyOutputs)
	keep, keepErr := config.Parse(config.Setting{
		Name: "max-output", Value: cmp.Or(in.value("max-output"), config.Lookup("max-output").Default), Source: "--max-output",
	})
	if err := cmp.Or(err, modeErr, keepErr); err != nil {
		return err
	}

	var scanner classify.Scanner
	capture := classify.NewCapture(int(keep.N))
	if _, err := io.Copy(io.MultiWriter(&scanner, capture), os.Stdin); err != nil {
		return fmt.Errorf("%w; give the command's output on stdin", err)
	}
	facts.Stdout, facts.Stderr = &scanner, &scanner
	finding := classify.Judge(facts)
	text, _ := classify.Excerpts(finding, int(keep.N), capture, nil)
	if mode != "json" {
		return show(classify.AgentText(finding, text, ""))
	}

	res := &supervisor.Result{
		Verdict: finding.Verdict, Cause: finding.Cause, Confidence: finding.Confidence,
		Evidence: finding.Evidence, Warnings: finding.Warnings, Hint: finding.Hint,
		ExitCode: facts.ExitCode, Scanned: true, Stdout: text,
		Backend: supervisor.Backend(facts.Backend), Limit: facts.Limit, LimitSource: facts.LimitSource,
		Enforced: facts.Limit > 0 && facts.Backend != string(supervisor.None),
	}
	if facts.ExitCode < 0 {
		res.ExitCode, res.Signal = 128-facts.ExitCode, sigset.Name(syscall.Signal(-facts.ExitCode))
	}
	return show(string(jsonLine(res)))
}

func givenFacts(in *invocation) (classify.Facts, error) {
	facts := classify.Facts{Command: in.args}
	code, given := in.lookup("exit-code")
	if !given {
		return facts, in.usageError("--exit-code is missing")
	}
	var err error
	if facts.ExitCode, err = strconv.Atoi(code); err != nil || facts.ExitCode < -64 || facts.ExitCode > 255 {
		return facts, fmt.Errorf("--exit-code: %.64q is not a status; give 0 to 255, or -N for signal N", code)
	}
	if ceiling, given := in.lookup("memory"); given {
		v, err := config.Parse(config.Setting{Name: "memory", Value: ceiling, Source: "--memory"})
		if err != nil {
			return facts, err
		}
		facts.Limit, facts.LimitSource = v.N, v.Source
	}
	facts.Backend, err = choice(in, "backend", classifyBackends)
	return facts, err
}

// choice returns a flag's value, which must be one of choices, or "".
func choice(in *invocation, name string, choices []string) (string, error) {
	value, given := in.lookup(name)
	if !given {
		return "", nil
	}
	value, err := config.Choose(value, choices)
	if err != nil {
		return "", fmt.Errorf("--%s: %w", name, err)
	}
	return value, nil
}
