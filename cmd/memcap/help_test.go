package main

import (
	"os"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/config"
)

func TestEveryCommandHasHelpAndAnExample(t *testing.T) {
	for _, c := range commands {
		if c.summary == "" || len(c.examples) == 0 {
			t.Errorf("%s lacks a summary or an example", c.name)
		}
		for _, e := range c.examples {
			// Up to any quoting or redirection, an example's flags must parse.
			_, rest, found := strings.Cut(e.line, "memcap ")
			if i := strings.IndexAny(rest, "|<>)\n"); i >= 0 {
				rest = rest[:i]
			}
			if !found {
				t.Errorf("%q does not run memcap", e.line)
				continue
			}
			named, args, err := findCommand(strings.Fields(rest))
			if err == nil {
				_, err = parse(named, args)
			}
			if err != nil {
				t.Errorf("%q: %v", e.line, err)
			}
		}
	}
}

func TestDocsNameEveryCommandFlagAndVariable(t *testing.T) {
	mentions := func(page string, words []string) {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		for _, word := range words {
			if !strings.Contains(string(text), word) {
				t.Errorf("docs/%s lacks %s", page, word)
			}
		}
	}
	var cli, settings []string
	for _, word := range wordsAfter("") {
		cli = append(cli, "memcap "+word)
	}
	for _, name := range []string{"run", "classify"} {
		for _, f := range commandNamed(name).visibleFlags() {
			cli = append(cli, "--"+f.name)
		}
	}
	for _, o := range config.Options {
		settings = append(settings, "`"+o.Variable()+"`")
	}
	mentions("cli.md", cli)
	mentions("settings.md", settings)
}
