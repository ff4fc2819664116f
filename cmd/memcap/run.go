package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/sdrun"
	"github.com/memcap/memcap/supervisor"
)

func init() {
	flags := runFlags()
	register(&command{
		name: "run", rank: 10, operands: anyNumber, wraps: true, flags: flags,
		usage:   []string{"[flags] [--] COMMAND [ARG...]", "[flags] -c 'SHELL LINE'"},
		summary: "run a command under a memory ceiling",
		about: `The ceiling covers the command's whole process tree. Flags end at the first word of the command, and "run" may be left out when a flag comes first.

Each flag from Limits to Settings is also a variable, such as MEMCAP_MEMORY, and but for --config a key in ~/.config/memcap/config.toml or /etc/memcap/config.toml. Flags beat variables, which beat files.

The exit status is the command's own, or 128+N for signal N, and 137 when the ceiling ended it. Otherwise 124: timed out; 125: memcap failed or was misused; 126: not executable; 127: not found; 75: no room in the pool.`,
		examples: []example{
			{"Cap a build, all its processes together", "memcap run -m 2G -- make -j8"},
			{"Run a shell line for a model: bounded output, hint first", "memcap run -m 512M --output agent -c 'kubectl get pods -A -o json | jq .items'"},
			{"Stand in for systemd-run, with or without systemd", "memcap --user --scope -p MemoryMax=512M -p MemorySwapMax=0 python3 job.py"},
			{"Measure a command, and keep the verdict as JSON", "memcap run -m off --stats --report report.json -- ./job"},
			{"In a container, cap Go, Node and JVM programs by their real memory", "memcap run -m 256M --fallback watch -- node script.js"},
		},
		run:     func(in *invocation) error { return supervise(in, nil) },
		misused: supervise,
	})
	register(&command{
		name: "shell", rank: 11, operands: anyNumber, wraps: true, flags: flags,
		usage:   []string{"[flags] [-- [SHELL] [ARG...]]"},
		summary: "run a long-lived shell that outlives its commands' OOMs",
		about: `Starts bash, or the shell named, on pipes or a terminal. When a command in it reaches the ceiling only the largest process dies: the shell keeps its directory, variables and jobs, and the hint is on stderr at once.

It takes the flags of run, but its output always streams.`,
		examples: []example{
			{"Hold a shell for an agent, with a log of its OOMs", "memcap shell -m 1G --events events.jsonl"},
			{"Pass arguments to bash", "memcap shell -m 1G -- --norc -i"},
			{"Use another shell", "memcap shell -m 1G -- zsh"},
		},
		run:     func(in *invocation) error { return supervise(in, nil) },
		misused: supervise,
	})
}

func runFlags() []flag {
	flags := make([]flag, 0, 1+len(config.Options)+len(sdrun.Flags))
	flags = append(flags, flag{name: "command", short: "c", arg: "LINE", help: "run LINE with bash, or with sh if there is none"})
	flags = append(flags, settingFlags()...)
	for _, f := range sdrun.Flags {
		flags = append(flags, flag{name: f.Name, short: f.Short, arg: f.Arg, help: f.Help, section: "As in systemd-run"})
	}
	return flags
}

// supervise is run and shell. After an error, its own or the one passed in, it
// goes on as far as it can, so that the report still gets written.
func supervise(in *invocation, err error) error {
	cmd := &supervisor.Cmd{Standalone: true, Session: in.command.name == "shell", Stdin: os.Stdin}
	request := sdrun.Request{Cmd: cmd}
	for _, f := range in.flags {
		err = cmp.Or(err, request.Add(f.name, f.value))
	}
	if cmd.Session {
		if mode, given := in.lookup("output"); given && !strings.EqualFold(mode, "stream") {
			err = cmp.Or(err, fmt.Errorf("--output %.64s would hold a shell's output back until it exits; use --events, or memcap run -c", mode))
		}
		request.Settings = append(request.Settings, supervisor.Setting{Name: "output", Value: "stream"})
	}
	settings, settingsErr := cmd.LoadSettings(request.Settings...)
	args, argsErr := commandLine(in, cmd)
	cmd.Args, err = args, cmp.Or(err, settingsErr, argsErr)

	p, err := printerFor(cmd, settings, err)
	if err != nil {
		return err
	}
	p.warn(append(request.Warnings(), config.Misspelt(os.Environ())...))
	res, _ := cmd.Run(context.Background()) // the error is in res too
	return exitStatus(p.finish(res))
}

// printerFor returns a printer that is attached to cmd. After an error, its own
// or the one passed in, it reports a run that never started.
func printerFor(cmd *supervisor.Cmd, settings []supervisor.Setting, err error) (*printer, error) {
	p, openErr := newPrinter(settings)
	if err = cmp.Or(err, openErr); err == nil {
		err = p.attach(cmd)
	}
	if err != nil {
		res := &supervisor.Result{Verdict: classify.NotStarted, ExitCode: supervisor.ExitFailure, Error: err.Error()}
		p.event(supervisor.Event{Kind: supervisor.EventFinished, Time: time.Now(), Result: res})
		return nil, exitStatus(p.finish(res))
	}
	return p, nil
}

// commandLine returns the program to run and its arguments.
func commandLine(in *invocation, cmd *supervisor.Cmd) ([]string, error) {
	line, given := in.lookup("command")
	switch {
	case given && len(in.args) > 0 && !in.dashed:
		return nil, fmt.Errorf("unexpected argument %.64q after -c; put the whole line in quotes, or -- before the shell's $0, $1 and so on", in.args[0])
	case given && isShellOption(line):
		return slices.Concat([]string{defaultShell(cmd), "-c", "--", line}, in.args), nil
	case given:
		return slices.Concat([]string{defaultShell(cmd), "-c", line}, in.args), nil
	case cmd.Session && (len(in.args) == 0 || isShellOption(in.args[0])):
		return slices.Concat([]string{defaultShell(cmd)}, in.args), nil
	case len(in.args) == 0:
		return nil, errors.New("no command to run; write memcap run [flags] -- COMMAND, or -c 'SHELL LINE'")
	}
	return in.args, nil
}

func isShellOption(arg string) bool {
	return strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+")
}

func defaultShell(cmd *supervisor.Cmd) string {
	for _, name := range []string{"bash", "/bin/bash", "sh"} {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if cmd.Env != nil { // its PATH may not be ours
			return path
		}
		return name // which the shell's own messages begin with
	}
	return "/bin/sh"
}
