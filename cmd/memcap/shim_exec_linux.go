package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/shim"
	"github.com/memcap/memcap/supervisor"
)

func init() {
	register(&command{
		name: "shim exec", rank: 62, operands: anyNumber, wraps: true, run: execShim,
		usage:   []string{"[--hint-first] -- PATH NAME [ARG...]"},
		summary: "what the stand-ins call",
		about:   "Runs the program at PATH under the name NAME, keeping its background processes. If no limit is set anywhere, memcap becomes that program instead.",
		flags: []flag{
			{name: "hint-first", help: "where stdout and stderr are one pipe, hold the output back so that a hint can go before it"},
			{name: "from-bash-env"},
		},
		examples: []example{{"Cap jq only if a limit is set", "memcap shim exec -- /usr/bin/jq jq . big.json"}},
	})
}

func execShim(in *invocation) error {
	if len(in.args) < 2 {
		return in.usageError("give the program's path and its name")
	}
	path := in.args[0]
	call := shim.Inspect(path, in.args[1:])
	if call.Exempt {
		return become(in, path, call.Args)
	}
	values, err := config.Load(nil)
	if err == nil && !shim.Wanted(values) {
		return become(in, path, call.Args)
	}

	cmd := &supervisor.Cmd{Path: path, Stdin: os.Stdin, Standalone: true, Session: call.Session, KeepBackground: true}
	// Any other mode would change what a pipeline or an MCP client reads.
	settings, settingsErr := cmd.LoadSettings(supervisor.Setting{Name: "output", Value: "stream"})
	p, err := printerFor(cmd, settings, cmp.Or(err, settingsErr))
	if err != nil {
		return err
	}
	cmd.Args = call.Under(values)
	var hold *shim.Hold
	if (in.on("hint-first") || call.Holmes) && !call.Session && !p.on("quiet") {
		hold = shim.NewHold()
	}
	if hold != nil {
		cmd.Stdout, cmd.Stderr = hold.Input, hold.Input
	}
	res, _ := cmd.Run(context.Background()) // the error is in res too
	if hold != nil {
		hold.Release(res.Hint)
		p.lastHint = res.Hint
	}
	return exitStatus(p.finish(res))
}

// become execs the program, and returns only on failure.
func become(in *invocation, path string, args []string) error {
	env := os.Environ()
	if in.on("from-bash-env") { // which would otherwise send it here again
		env = append(env, fmt.Sprint("MEMCAP_SHIM_PID=", os.Getpid()))
	}
	return execProgram(path, args, env)
}
