package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/spelling"
)

const (
	tagline   = "run a command under a memory ceiling, and say truthfully how it ended"
	helpWidth = 80
)

func init() {
	register(&command{
		name: "help", rank: 90, operands: 2,
		usage:   []string{"[COMMAND]"},
		summary: "show the flags and examples of a command",
		flags:   []flag{{name: "man", help: "print the whole manual as a man page"}},
		examples: []example{
			{"Show the flags of run", "memcap help run"},
			{"Read the manual without installing it", "memcap help --man | man -l -"},
		},
		run: func(in *invocation) error {
			topic := strings.Join(in.args, " ")
			switch c := commandNamed(topic); {
			case in.on("man"):
				return show(manPage())
			case topic == "":
				return show(overview())
			case c != nil:
				return show(c.help())
			}
			var pages []string
			for _, c := range commandsUnder(topic) {
				pages = append(pages, c.help())
			}
			if pages == nil {
				return fmt.Errorf("no help for %.64q; name one of %s", topic, spelling.List(wordsAfter("")))
			}
			return show(strings.Join(pages, "\n"))
		},
	})
}

func overview() string {
	var b strings.Builder
	b.WriteString("memcap: " + tagline + "\n\nUsage:\n")
	b.WriteString("  memcap [run] [flags] [--] COMMAND [ARG...]\n  memcap SUBCOMMAND [flags]\n\nCommands:\n")
	for _, c := range commandsUnder("") {
		writeEntry(&b, c.name, c.summary, 16)
	}
	run := commandNamed("run")
	b.WriteString("\nCommon flags of run:\n")
	for _, f := range settingFlags("memory", "timeout", "fallback", "output", "report", "stats") {
		writeEntry(&b, f.label(), f.description(), flagColumn)
	}
	writeExamples(&b, run.examples[:3])
	b.WriteString("\nRun \"memcap help COMMAND\" for all of a command's flags.\n")
	return b.String()
}

const flagColumn = 26

func (c *command) help() string {
	var b strings.Builder
	b.WriteString("memcap " + c.name + ": " + c.summary + "\n\nUsage:\n")
	for _, line := range c.synopsis() {
		b.WriteString("  " + line + "\n")
	}
	for _, paragraph := range paragraphs(c.about) {
		b.WriteString("\n" + strings.Join(wrap(paragraph, helpWidth), "\n") + "\n")
	}
	for _, section := range c.sections() {
		b.WriteString("\n" + section[0].heading() + ":\n")
		for _, f := range section {
			writeEntry(&b, f.label(), f.description(), flagColumn)
		}
	}
	writeExamples(&b, c.examples)
	return b.String()
}

func (c *command) synopsis() []string {
	if len(c.usage) == 0 {
		return []string{"memcap " + c.name}
	}
	var lines []string
	for _, form := range c.usage {
		lines = append(lines, strings.TrimSpace("memcap "+c.name+" "+form))
	}
	return lines
}

// sections returns the visible flags, grouped by heading.
func (c *command) sections() [][]flag {
	var sections [][]flag
	for _, f := range c.visibleFlags() {
		i := slices.IndexFunc(sections, func(s []flag) bool { return s[0].section == f.section })
		if i < 0 {
			i, sections = len(sections), append(sections, nil)
		}
		sections[i] = append(sections[i], f)
	}
	return sections
}

func (c *command) visibleFlags() []flag {
	return slices.DeleteFunc(slices.Clone(c.flags), func(f flag) bool { return f.help == "" })
}

func (f flag) heading() string { return cmp.Or(f.section, "Flags") }

func (f flag) label() string {
	label := "    --" + f.name
	if f.short != "" {
		label = "-" + f.short + ", --" + f.name
	}
	return strings.TrimRight(label+" "+f.arg, " ")
}

// description is the help text with the choices and the default.
func (f flag) description() string {
	var notes []string
	if len(f.choices) > 0 && !strings.Contains(f.arg, "|") {
		notes = append(notes, spelling.List(f.choices))
	}
	if o := config.Lookup(f.name); o != nil && o.Help == f.help && o.Default != "" && f.arg != "" {
		notes = append(notes, "default "+o.Default)
	}
	if notes == nil {
		return f.help
	}
	return f.help + " (" + strings.Join(notes, "; ") + ")"
}

func writeExamples(b *strings.Builder, examples []example) {
	for i, e := range examples {
		if i == 0 {
			b.WriteString("\nExamples:")
		}
		b.WriteString("\n  # " + e.about + "\n  " + e.line + "\n")
	}
}

// writeEntry writes a label, and beside it text that starts at column.
func writeEntry(b *strings.Builder, label, text string, column int) {
	margin := "  " + label
	if len(margin)+2 > column {
		b.WriteString(margin + "\n")
		margin = ""
	}
	for _, line := range wrap(text, helpWidth-column) {
		fmt.Fprintf(b, "%-*s%s\n", column, margin, line)
		margin = ""
	}
}

func paragraphs(text string) []string {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	return strings.Split(text, "\n\n")
}

func wrap(text string, width int) []string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
