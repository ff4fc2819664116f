package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/memcap/memcap/internal/config"
)

// A command is one entry in the table from which parsing, help, the man page
// and the completions are all made. Each registers itself from its own file.
type command struct {
	name     string   // one word, or two as in "pool set"
	rank     int      // its place in listings, lowest first
	usage    []string // what may follow the name, a line for each form
	summary  string   // one short line, in lower case
	about    string   // paragraphs, with blank lines between
	flags    []flag
	examples []example

	// operands is how many operands it takes at most, or anyNumber.
	operands int
	// wraps says that the operands are a command line, whose first word ends
	// the flags.
	wraps bool

	// run returns nil, an exitStatus, or an error to print before status 125.
	run func(*invocation) error
	// misused, if set, is called in place of run when the arguments are bad.
	misused func(*invocation, error) error
}

const anyNumber = -1

type flag struct {
	name    string
	short   string
	arg     string   // what help calls the value, empty for a switch; FILE and DIR complete as such
	choices []string // the values to list and complete; checking them is up to the command
	section string   // the heading in help; empty is "Flags"
	help    string   // empty hides the flag
}

type example struct {
	about, line string
}

// exitStatus is an error that has been reported already.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

var commands []*command

func register(c *command) { commands = append(commands, c) }

func commandNamed(name string) *command {
	for _, c := range commands {
		if c.name == name {
			return c
		}
	}
	return nil
}

// commandsUnder returns, in order, the commands whose first word is group, or
// all of them if it is empty.
func commandsUnder(group string) []*command {
	list := slices.DeleteFunc(slices.Clone(commands), func(c *command) bool {
		return group != "" && !strings.HasPrefix(c.name, group+" ")
	})
	slices.SortStableFunc(list, func(a, b *command) int { return cmp.Compare(a.rank, b.rank) })
	return list
}

// wordsAfter returns the words that may follow group, or begin a command line
// if it is empty.
func wordsAfter(group string) []string {
	var words []string
	for _, c := range commandsUnder(group) {
		word, _, _ := strings.Cut(strings.TrimSpace(c.name[len(group):]), " ")
		if !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// settingFlags returns the flags of the named options, or with no name of all.
func settingFlags(names ...string) []flag {
	flags := make([]flag, 0, len(config.Options))
	for _, o := range config.Options {
		if len(names) == 0 || slices.Contains(names, o.Name) {
			flags = append(flags, flag{o.Name, o.Short, o.Arg, o.Choices, o.Section, o.Help})
			if len(names) > 0 {
				flags[len(flags)-1].section = ""
			}
		}
	}
	return flags
}
