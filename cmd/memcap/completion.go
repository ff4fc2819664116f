package main

import (
	"slices"
	"strings"

	"github.com/memcap/memcap/internal/config"
	"github.com/memcap/memcap/internal/sdrun"
)

var completionShells = []string{"bash", "zsh", "fish"}

func init() {
	register(&command{
		name: "completion", rank: 91, operands: 1,
		usage:   []string{"bash|zsh|fish"},
		summary: "print a shell's completion script",
		examples: []example{
			{"Complete in this bash", "source <(memcap completion bash)"},
			{"Install for fish", "memcap completion fish > ~/.config/fish/completions/memcap.fish"},
		},
		run: func(in *invocation) error {
			if len(in.args) == 0 {
				return in.usageError("no shell named")
			}
			shell, err := config.Choose(in.args[0], completionShells)
			if err != nil {
				return err
			}
			scripts := []func() string{bashCompletion, zshCompletion, fishCompletion}
			return show(scripts[slices.Index(completionShells, shell)]())
		},
	})
}

// groups returns the first words of the two-word commands.
func groups() []string {
	return slices.DeleteFunc(wordsAfter(""), func(word string) bool { return len(wordsAfter(word)) == 0 })
}

// summaryOf describes a command or a group of them.
func summaryOf(name string) string {
	if c := commandNamed(name); c != nil {
		return c.summary
	}
	return strings.Join(wordsAfter(name), ", ")
}

// operandWords returns the fixed words that complete a command's operands.
func (c *command) operandWords() []string {
	switch c.name {
	case "help":
		return wordsAfter("")
	case "completion":
		return completionShells
	}
	return nil
}

// valueWords returns the fixed words that complete a flag's value.
func (f flag) valueWords() []string {
	if f.name != "property" {
		return f.choices
	}
	var words []string
	for _, name := range sdrun.Properties {
		words = append(words, name+"=")
	}
	return words
}

func (f flag) spellings() []string {
	if f.short == "" {
		return []string{"--" + f.name}
	}
	return []string{"-" + f.short, "--" + f.name}
}

// brief is the first clause of the help text.
func (f flag) brief() string {
	text := f.help
	for _, stop := range []string{";", ":", " (", ", such as"} {
		text, _, _ = strings.Cut(text, stop)
	}
	return text
}
