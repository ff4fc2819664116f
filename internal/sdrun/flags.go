// Package sdrun reads the flags and properties of systemd-run(1), in systemd's
// own grammar, into a supervisor.Cmd and memcap's settings.
package sdrun

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/supervisor"
)

// Flag is one of systemd-run's flags.
type Flag struct {
	Name, Short, Arg string
	// Help is empty for a flag that memcap refuses.
	Help string
}

// Flags lists systemd-run's flags. The refused ones are here so that they get
// a better answer than "unknown flag".
var Flags = []Flag{
	{"property", "p", "NAME=VALUE", "set MemoryMax, MemoryHigh, MemorySwapMax, TasksMax, CPUQuota, CPUWeight, OOMPolicy, RuntimeMaxSec or LimitAS"},
	{"scope", "", "", "take systemd-run's defaults: no ceiling, swap left alone, background processes kept, SIGTERM to the rest after an OOM kill"},
	{"user", "", "", "ask the user's service manager for the scope"},
	{"system", "", "", "ask the system's service manager"},
	{"unit", "u", "NAME", "name the scope"},
	{"slice", "", "NAME", "put the scope in this slice"},
	{"description", "", "TEXT", "describe the scope"},
	{"setenv", "E", "NAME[=VALUE]", "set a variable for the command"},
	{"working-directory", "", "DIR", "run the command in DIR"},
	{"same-dir", "d", "", "run it in the current directory, as by default"},
	{"wait", "", "", "no effect: memcap always waits"},
	{"pipe", "P", "", "no effect: the command always has memcap's input and output"},
	{"pty", "t", "", "no effect: the command always has memcap's terminal, if there is one"},
	{"collect", "G", "", "no effect: no unit is ever left behind"},
	{"no-ask-password", "", "", "no effect: memcap never asks"},

	{"uid", "", "USER", ""},
	{"gid", "", "GROUP", ""},
	{"nice", "", "N", ""},
	{"host", "H", "HOST", ""},
	{"machine", "M", "NAME", ""},
	{"capsule", "C", "NAME", ""},
	{"on-active", "", "TIME", ""},
	{"on-boot", "", "TIME", ""},
	{"on-startup", "", "TIME", ""},
	{"on-unit-active", "", "TIME", ""},
	{"on-unit-inactive", "", "TIME", ""},
	{"on-calendar", "", "TIME", ""},
	{"on-clock-change", "", "", ""},
	{"on-timezone-change", "", "", ""},
	{"timer-property", "", "NAME=VALUE", ""},
	{"path-property", "", "NAME=VALUE", ""},
	{"socket-property", "", "NAME=VALUE", ""},
	{"service-type", "", "TYPE", ""},
	{"remain-after-exit", "r", "", ""},
	{"no-block", "", "", ""},
	{"send-sighup", "", "", ""},
	{"slice-inherit", "", "", ""},
	{"expand-environment", "", "BOOL", ""},
	{"shell", "S", "", ""},
}

// A Request gathers one command line's flags, in order.
type Request struct {
	Cmd *supervisor.Cmd
	// Settings are for Cmd.LoadSettings, so that of -m and -p MemoryMax the
	// later wins, and either beats a variable.
	Settings []supervisor.Setting

	pty, pipe, idle bool
}

// Add takes one flag, systemd-run's or an option of memcap's own, and passes
// over any other. A switch's value is "true" or "false".
func (r *Request) Add(name, value string) error {
	if config.Lookup(name) != nil {
		r.set(name, value, "--"+name)
		return nil
	}
	i := slices.IndexFunc(Flags, func(f Flag) bool { return f.Name == name })
	switch {
	case i < 0, Flags[i].Arg == "" && value == "false":
		return nil
	case Flags[i].Help == "":
		return fmt.Errorf("--%s is not supported, since memcap runs a command here and now, as its caller; use systemd-run for that", name)
	}

	c := r.Cmd
	switch name {
	case "property":
		return r.addProperty(value)
	case "scope":
		// Set before the settings are loaded, these are only defaults.
		c.Limits.Source, c.Limits.Swap = "--scope", supervisor.Unlimited
		c.KeepBackground = true
		if !c.Session {
			c.OnOOM = supervisor.KillAndStop
		}
	case "user", "system":
		c.Unit.Manager = name
	case "unit":
		c.Unit.Name = value
	case "slice":
		c.Unit.Slice = value
	case "description":
		c.Unit.Description = value
	case "setenv":
		return r.setenv(value)
	case "working-directory":
		c.Dir = value
	case "same-dir":
		c.Dir = ""
	case "pty":
		r.pty = true
	case "pipe":
		r.pipe = true
	}
	return nil
}

func (r *Request) set(name, value, source string) {
	r.Settings = append(r.Settings, supervisor.Setting{Name: name, Value: value, Source: source})
}

func (r *Request) setenv(assignment string) error {
	name, value, assigned := strings.Cut(assignment, "=")
	if name == "" {
		return fmt.Errorf("--setenv: %.64q names no variable; write NAME=VALUE", assignment)
	}
	if !assigned {
		value = os.Getenv(name)
	}
	if r.Cmd.Env == nil {
		r.Cmd.Env = os.Environ()
	}
	r.Cmd.Env = slices.DeleteFunc(r.Cmd.Env, func(e string) bool { return strings.HasPrefix(e, name+"=") })
	r.Cmd.Env = append(r.Cmd.Env, name+"="+value)
	return nil
}

// Warnings names what was asked for that no backend honours.
func (r *Request) Warnings() []string {
	var warnings []string
	// Given both, systemd-run itself makes no terminal where there is none.
	if r.pty && !r.pipe && !term.IsTerminal(1) {
		warnings = append(warnings, "--pty is not honoured: stdout is no terminal, and memcap makes none")
	}
	if r.idle {
		warnings = append(warnings, "CPUWeight=idle is not honoured: the lowest weight, 1, is used instead")
	}
	return warnings
}
