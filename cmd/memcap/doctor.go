package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/size"
	"github.com/memcap/memcap/supervisor"
)

func init() {
	register(&command{
		name: "doctor", rank: 30, usage: []string{"[--json] [flags]"},
		summary: "prove which backends work here, and show the settings in force",
		about: "Each backend is given a small allocation to stop. One that can't be had is listed with the cause and the fix. " +
			"The exit status is 1 unless the backend that a run would get has stopped its allocation.",
		flags: append([]flag{{name: "json", help: "print one JSON object"}},
			settingFlags("memory", "backend", "fallback", "cgroup-parent", "config")...),
		examples: []example{
			{"See what holds the ceiling on this machine", "memcap doctor"},
			{"Fail unless the kernel itself holds it", "memcap doctor --fallback fail"},
		},
		run: doctor,
	})
}

func doctor(in *invocation) error {
	cmd := &supervisor.Cmd{Standalone: true}
	var flags []supervisor.Setting
	for _, s := range in.settings() {
		flags = append(flags, supervisor.Setting(s))
	}
	settings, err := cmd.LoadSettings(flags...)
	if err != nil {
		return err
	}
	d := cmd.Diagnose(context.Background())
	d.Settings = settings
	d.Warnings = append(d.Warnings, config.Misspelt(os.Environ())...)
	render := diagnosisText
	if in.on("json") {
		render = diagnosisJSON
	}
	if err := show(render(d)); err != nil {
		return err
	}
	if !d.Enforced {
		return exitStatus(1)
	}
	return nil
}

func diagnosisText(d *supervisor.Diagnosis) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			// Paths and values come from outside, and are going to a terminal.
			if strings.ContainsFunc(cell, unicode.IsControl) {
				cells[i] = strconv.Quote(cell)
			}
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	heading := func(text string) { row(); row(text) }
	amount := func(n *int64, otherwise string) string {
		if n == nil {
			return otherwise
		}
		return size.Format(*n)
	}

	switch {
	case d.Enforced:
		row(fmt.Sprintf("Enforced: commands run on %s.", d.Backend))
	case d.Backend == "":
		row("Not enforced: no command would start.")
	case d.Backend == supervisor.None:
		row("Not enforced: commands run with no ceiling.")
	default:
		row(fmt.Sprintf("Not proved: commands run on %s, which was not seen to stop an allocation.", d.Backend))
	}
	heading("Backends")
	for _, c := range d.Backends {
		row("", string(c.Backend), string(c.Health), c.Detail)
		if c.Remedy != "" {
			row("", "", "", "fix: "+c.Remedy)
		}
	}
	heading("Memory")
	row("", "machine", amount(d.RAM, "unknown"))
	row("", "swap", amount(d.Swap, "unknown"))
	if d.EnclosingLimit == nil {
		row("", "enclosing limit", "none")
	} else {
		row("", "enclosing limit", size.Format(*d.EnclosingLimit)+" on cgroup "+d.EnclosingCgroup)
		row("", "headroom", amount(d.Headroom, "unknown"))
	}
	heading("Settings")
	for _, s := range d.Settings {
		row("", s.Name, cmp.Or(s.Value, "-"), s.Source)
	}
	if len(d.Warnings) > 0 {
		heading("Warnings")
	}
	for _, warning := range d.Warnings {
		row("", warning)
	}
	_ = table.Flush()
	return out.String()
}

func diagnosisJSON(d *supervisor.Diagnosis) string {
	text, _ := json.MarshalIndent(d, "", "  ") // it always marshals
	return string(text) + "\n"
}
