// Naming each mapping, and following the CPU quota, only slow the start down.
//go:debug decoratemappings=0
//go:debug updatemaxprocs=0

// Memcap runs a command under a memory ceiling and gives one verdict on how it
// ended. Run "memcap help" for its commands.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/memcap/memcap/internal/foreground"
	"github.com/memcap/memcap/internal/spawn"
	_ "github.com/memcap/memcap/internal/spawn/early"
	"github.com/memcap/memcap/internal/spelling"
	"github.com/memcap/memcap/internal/startsig"
	"github.com/memcap/memcap/supervisor"
)

func main() {
	startsig.Restore()
	status := statusOf(dispatch(os.Args[1:]))
	spawn.Dismiss()
	foreground.PassInterrupt()
	os.Exit(status)
}

// statusOf reports a command's error, if that is still to do.
func statusOf(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	say(err.Error())
	return supervisor.ExitFailure
}

func dispatch(args []string) error {
	if len(args) == 0 {
		_, _ = os.Stderr.WriteString(overview())
		return exitStatus(supervisor.ExitFailure)
	}
	c, args, err := findCommand(args)
	if err != nil {
		return err
	}
	in, err := parse(c, args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return show(c.help())
	case err != nil && c.misused != nil:
		return c.misused(in, err)
	case err != nil:
		return err
	}
	return c.run(in)
}

// findCommand returns the command that args begin with, and its arguments.
func findCommand(args []string) (*command, []string, error) {
	word := args[0]
	switch {
	case isHelpFlag(word):
		return commandNamed("help"), args[1:], nil
	case word == "--version" || word == "-V":
		return commandNamed("version"), args[1:], nil
	case strings.HasPrefix(word, "-"):
		return commandNamed("run"), args, nil
	}
	if len(args) > 1 {
		if c := commandNamed(word + " " + args[1]); c != nil {
			return c, args[2:], nil
		}
	}
	if c := commandNamed(word); c != nil {
		return c, args[1:], nil
	}

	words := wordsAfter(word)
	switch {
	case word == "" || len(words) == 0:
		fix := fmt.Sprintf("to run it under a ceiling, write memcap run %.64s", word)
		if nearest, likely := spelling.Nearest(word, wordsAfter("")); likely && len(word) > 2 {
			fix = "did you mean " + nearest + "? Or, " + fix
		}
		return nil, nil, fmt.Errorf("unknown command %.64q; %s", word, fix)
	case len(args) == 1:
		return nil, nil, fmt.Errorf("%s needs a subcommand; use %s", word, spelling.List(words))
	case isHelpFlag(args[1]):
		return commandNamed("help"), args[:1], nil
	}
	return nil, nil, fmt.Errorf("unknown command %.64q; after %s, use %s", word+" "+args[1], word, spelling.List(words))
}

func isHelpFlag(arg string) bool { return arg == "--help" || arg == "-h" }

// say writes one message of memcap's own to stderr.
func say(message string) { _, _ = os.Stderr.WriteString(ownLine(message)) }

// ownLine marks a message as memcap's. Messages quote what users typed, so
// control characters are kept from the terminal here.
func ownLine(message string) string {
	message = strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, message)
	return "memcap: " + strings.TrimPrefix(message, "memcap: ") + "\n"
}

// show writes text to stdout.
func show(text string) error {
	_, err := os.Stdout.WriteString(text)
	return err
}
