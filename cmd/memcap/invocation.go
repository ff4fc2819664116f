package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/spelling"
)

// An invocation is a command's arguments, parsed.
type invocation struct {
	command *command
	flags   []givenFlag // in the order given
	args    []string    // the operands
	dashed  bool        // whether "--" came before them
}

type givenFlag struct {
	name, value string
}

// lookup returns the last value given for a flag.
func (in *invocation) lookup(name string) (string, bool) {
	for _, f := range slices.Backward(in.flags) {
		if f.name == name {
			return f.value, true
		}
	}
	return "", false
}

// value returns the last value given for a flag, or "".
func (in *invocation) value(name string) string {
	value, _ := in.lookup(name)
	return value
}

// on reports whether a switch is on.
func (in *invocation) on(name string) bool { return in.value(name) == "true" }

// settings returns the flags given that are options, for [config.Load].
func (in *invocation) settings() []config.Setting {
	var list []config.Setting
	for _, f := range in.flags {
		if config.Lookup(f.name) != nil {
			list = append(list, config.Setting{Name: f.name, Value: f.value, Source: "--" + f.name})
		}
	}
	return list
}

// usageError is cause, with the command's usage as the fix.
func (in *invocation) usageError(cause string) error {
	return fmt.Errorf("%s; usage: %s", cause, in.command.synopsis()[0])
}

// parse reads a command's arguments. With an error the invocation still holds
// the flags that could be read, among them where to write the report.
func parse(c *command, args []string) (*invocation, error) {
	set := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.Usage = func() {}
	set.SetInterspersed(!c.wraps)
	define := func(f flag) {
		if defined := set.VarPF(unusedValue{}, f.name, f.short, ""); f.arg == "" {
			defined.NoOptDefVal = "true"
		}
	}
	for _, f := range c.flags {
		define(f)
	}

	var first error
	for tries := 0; ; tries++ {
		in := &invocation{command: c}
		err := set.ParseAll(args, func(f *pflag.Flag, value string) error {
			if f.NoOptDefVal != "" && value != "true" {
				var err error
				value, err = switchValue(f.Name, value)
				first = cmp.Or(first, err)
			}
			in.flags = append(in.flags, givenFlag{f.Name, value})
			return nil
		})
		in.args, in.dashed = set.Args(), set.ArgsLenAtDash() == 0
		if err == nil && c.operands != anyNumber && len(in.args) > c.operands {
			first = cmp.Or(first, in.usageError(fmt.Sprintf("unexpected argument %.64q", in.args[c.operands])))
		}
		first = cmp.Or(first, explain(c, err))

		// Read on past an unknown flag as if it were a switch. To guess that it
		// takes a value could swallow the command and make its flags ours.
		unknown, ok := errors.AsType[*pflag.NotExistError](err)
		if !ok || tries == 8 {
			return in, first
		}
		switch name := unknown.GetSpecifiedName(); {
		case unknown.GetSpecifiedShortnames() == "":
			define(flag{name: name})
		case len(name) == 1 && len(unknown.GetSpecifiedShortnames()) == 1:
			define(flag{name: "-" + name, short: name})
		default:
			return in, first
		}
	}
}

func switchValue(name, value string) (string, error) {
	on, err := config.ParseBool(value)
	if err != nil {
		return "false", fmt.Errorf("--%s: %w", name, err)
	}
	return strconv.FormatBool(on), nil
}

// explain gives pflag's errors a fix.
func explain(c *command, err error) error {
	if err == nil || errors.Is(err, pflag.ErrHelp) {
		return err
	}
	fix := "see memcap help " + c.name
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		f := c.flags[slices.IndexFunc(c.flags, func(f flag) bool { return f.name == missing.GetFlag().Name })]
		return fmt.Errorf("--%s needs a value; write --%[1]s %s", f.name, f.arg)
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return fmt.Errorf("%w; %s", err, fix)
	}
	typed, word := "--"+unknown.GetSpecifiedName(), unknown.GetSpecifiedName()
	if rest := unknown.GetSpecifiedShortnames(); rest != "" {
		letter, _ := utf8.DecodeRuneInString(rest)
		typed = "-" + string(letter)
		word, _, _ = strings.Cut(rest, "=")
	}
	var names []string
	for _, f := range c.flags {
		if f.help != "" {
			names = append(names, f.name)
		}
	}
	if nearest, likely := spelling.Nearest(word, names); likely {
		fix = "did you mean --" + nearest + "?"
	}
	return fmt.Errorf("unknown flag %.64s; %s", typed, fix)
}

// unusedValue stands in for a pflag.Value, as ParseAll hands over the text.
type unusedValue struct{}

func (unusedValue) String() string   { return "" }
func (unusedValue) Set(string) error { return nil }
func (unusedValue) Type() string     { return "" }
