package main

import (
	"context"
	"os"
	"strings"

	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/shim"
	"github.com/memcap/memcap/supervisor"
)

func init() {
	usage := []string{"--dir DIR [--for HARNESS] [PROGRAM...]"}
	flags := []flag{
		{name: "dir", arg: "DIR", help: "the directory that holds the stand-ins"},
		{name: "for", arg: "HARNESS", choices: []string{shim.Holmes, shim.Gptme, shim.ClaudeCode}, help: "only the stand-ins that this harness needs"},
	}
	register(&command{
		name: "shim install", rank: 60, operands: anyNumber, usage: usage, flags: flags, run: installShims,
		summary: "cap a harness's commands without changing the harness",
		about: `Puts memcap and stand-ins in DIR, proves that they intercept, and prints what to export: a bash for PATH, a shell prefix, a file for BASH_ENV, and one for each PROGRAM.

They act only where a limit is set, as with MEMCAP_MEMORY, and otherwise exec the real program. A file that memcap did not make is never replaced.`,
		examples: []example{
			{"Cap gptme's shell", `eval "$(memcap shim install --dir ~/.local/share/memcap --for gptme)"`},
			{"Cap HolmesGPT's bash tool, and these programs in its other tools", "memcap shim install --dir /opt/memcap --for holmes kubectl jq"},
		},
	})
	register(&command{
		name: "shim remove", rank: 61, operands: anyNumber, usage: usage, flags: flags, run: removeShims,
		summary:  "remove stand-ins",
		about:    "Removes those named, or all in DIR, and with the last one the copy of memcap. Other files stay.",
		examples: []example{{"Remove them all", "memcap shim remove --dir ~/.local/share/memcap"}},
	})
}

func shimsOf(in *invocation) supervisor.Shims {
	return supervisor.Shims{Dir: in.value("dir"), Harness: in.value("for"), Programs: in.args}
}

func installShims(in *invocation) error {
	// An image that holds nothing but memcap may have no /proc either.
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	done, err := shimsOf(in).Install(context.Background(), self)
	if err != nil {
		return err
	}
	if len(done.Proved) > 0 {
		say("proved to intercept: " + strings.Join(done.Proved, ", "))
	}
	for _, warning := range done.Warnings {
		say(warning)
	}
	if values, err := config.Load(nil); err != nil {
		say("until this is mended, the stand-ins refuse to run commands: " + err.Error())
	} else if !shim.Wanted(values) {
		say("the stand-ins do nothing until a limit is set, such as MEMCAP_MEMORY=1G in the harness's environment")
	}
	return show(done.Exports)
}

func removeShims(in *invocation) error {
	removed, err := shimsOf(in).Remove()
	if len(removed) > 0 {
		say("removed " + strings.Join(removed, ", "))
	} else if err == nil {
		say("found no such stand-ins in " + in.value("dir"))
	}
	return err
}
