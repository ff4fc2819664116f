package classify

import (
	"path"
	"slices"
	"strings"
)

// A log that holds a crash reads like a crash, and only the command can tell
// them apart. These lists name programs whose standard output is data.
const (
	// viewers start each error message with their own name.
	viewers = " cat zcat tail head grep egrep fgrep zgrep sed cut uniq sort tac nl tr wc tee diff ls strings less dmesg "
	// clients fail in words that do not say whose they are.
	clients = " kubectl oc helm argocd stern journalctl docker podman crictl git gh curl jq rg awk "
	// foreignRuntimes are the signatures' programs that none of those is written in.
	foreignRuntimes = " python jvm v8 php .net "
	shells          = " sh bash dash zsh ksh "
	// builtins print nothing that matters; speakers say what the command chooses.
	builtins = " cd ulimit true : test [ [[ set export sleep for fi done } "
	speakers = " echo printf exit false "
	keywords = " if then elif else while until do ! { time "
)

// A provenance is what a command line says about the text on its outputs.
type provenance struct {
	programs []string
	// passesOn: every program is a viewer or a client, or glue between them.
	passesOn bool
	// onlyViewers: and none is a client. onlyLogs: or the clients only show logs.
	onlyViewers, onlyLogs bool
	// fetchesLogs: some client is asked for logs.
	fetchesLogs bool
	// errToOut and outToErr are set if the line redirects one output to the other.
	errToOut, outToErr bool
}

func provenanceOf(command []string) provenance {
	p := provenance{onlyViewers: true, onlyLogs: true}
	stages := [][]string{command}
	if line, ok := shellLine(command); ok {
		stages = stagesOf(line)
		p.errToOut = strings.Contains(line, "2>&1") || strings.Contains(line, "|&") || strings.Contains(line, "/dev/stdout")
		p.outToErr = strings.Contains(line, ">&2") || strings.Contains(line, "/dev/stderr")
	}
	var speaks, shows, selects bool
	for _, stage := range stages {
		for len(stage) > 0 && (among(keywords, stage[0]) || strings.Contains(stage[0], "=")) {
			stage = stage[1:]
		}
		if len(stage) == 0 {
			continue
		}
		program := path.Base(stage[0])
		p.programs = append(p.programs, program)
		switch {
		case among(builtins, program):
		case among(speakers, program):
			speaks = true
		case among(viewers, program):
			shows, selects = true, selects || program != "cat"
		case program == "git" && anyAmong(" bisect rebase submodule ", stage):
			return provenance{} // these run other programs
		case among(clients, program):
			shows, selects, p.onlyViewers = true, true, false
			logs := program == "journalctl" || program == "stern" || slices.Contains(stage, "logs")
			p.fetchesLogs = p.fetchesLogs || logs
			p.onlyLogs = p.onlyLogs && (logs || program == "rg")
		default:
			return provenance{}
		}
	}
	// In "cat errors; exit 1" a wrapper reports the failure as its own.
	if p.passesOn = shows && (selects || !speaks); !p.passesOn {
		return provenance{}
	}
	return p
}

// signs reports whether a message starts with the name of one of the command's
// programs, as in "grep: memory exhausted".
func (p *provenance) signs(message string) bool {
	name, _, ok := strings.Cut(message, ": ")
	name = path.Base(name)
	return ok && (slices.Contains(p.programs, name) || among(shells, name))
}

// shellLine returns the line of a command such as "bash -lc LINE".
func shellLine(command []string) (string, bool) {
	if len(command) == 0 || !among(shells, path.Base(command[0])) {
		return "", false
	}
	for i := 1; i+1 < len(command) && strings.HasPrefix(command[i], "-"); i++ {
		if glob("-*c", command[i]) && command[i][1] != '-' {
			return command[i+1], true
		}
	}
	return "", false
}

// stagesOf splits a shell line into the words of its simple commands. It gives
// none for a line with a substitution inside quotes, which could run anything.
func stagesOf(line string) [][]string {
	var stages [][]string
	var stage []string
	var word []byte
	var quote byte
	line += "\n"
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case c == '\\' && quote != '\'' && i+2 < len(line):
			if i++; line[i] != '\n' {
				word = append(word, line[i])
			}
		case quote == '"' && (c == '`' || strings.HasPrefix(line[i:], "$(")):
			return nil
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0, c == '&' && i > 0 && line[i-1] == '>', strings.IndexByte(" \t\n;|&()`", c) < 0:
			word = append(word, c)
		default:
			if len(word) > 0 {
				stage, word = append(stage, string(word)), word[:0]
			}
			if c != ' ' && c != '\t' {
				stages, stage = append(stages, stage), nil
			}
		}
	}
	if quote != 0 {
		return nil
	}
	return stages
}
