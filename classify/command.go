package classify

import (
	"path"
	"slices"
	"strings"
)

// shellWords splits a command, and any shell line in it, into rough words with
// "|" and ";" as words of their own. It does not follow quoting.
func shellWords(command []string) []string {
	line := strings.NewReplacer("||", " ; ", "|", " | ", "&&", " ; ", ";", " ; ", "\n", " ; ", "$(", " ; ", "`", " ; ",
		"(", " ", ")", " ", `"`, "", "'", "").Replace(strings.Join(command, " "))
	return strings.Fields(line)
}

// runs returns the words from the first use of a program on, or nil.
func runs(words []string, program string) []string {
	for i, w := range words {
		if path.Base(w) == program {
			return words[i:]
		}
	}
	return nil
}

// formatsLocally reports whether kubectl is given an output format for which it
// fetches whole objects and then prints little.
func formatsLocally(args []string) bool {
	for i, arg := range args {
		format, ok := strings.CutPrefix(arg, "--output")
		if !ok {
			format, ok = strings.CutPrefix(arg, "-o")
		}
		if ok && format == "" && i+1 < len(args) {
			format = args[i+1]
		}
		format, _, _ = strings.Cut(strings.TrimPrefix(format, "="), "=")
		if ok && (format == "name" || strings.HasPrefix(format, "jsonpath") ||
			strings.HasPrefix(format, "custom-columns") || strings.HasPrefix(format, "go-template")) {
			return true
		}
	}
	return false
}

func pipesToFilter(args []string) bool {
	pipe := slices.Index(args, "|")
	return pipe >= 0 && slices.ContainsFunc([]string{"grep", "egrep", "rg", "jq", "yq", "awk", "sed", "head", "tail", "wc"},
		func(filter string) bool { return runs(args[pipe:], filter) != nil })
}

// onlyPrints reports whether all that a command does is to show files or logs.
func onlyPrints(command []string) bool {
	if len(command) > 2 && command[1] == "-c" {
		command = command[2:3]
	}
	words := shellWords(command)
	for rest := words; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(w string) bool { return w == "|" || w == ";" })
		if end < 0 {
			end = len(rest)
		}
		stage := rest[:end]
		if len(stage) > 0 && !slices.Contains(stage, "logs") && !among(printers, path.Base(stage[0])) {
			return false
		}
		rest = rest[min(end+1, len(rest)):]
	}
	return len(words) > 0
}

const printers = " cat zcat tail head grep egrep zgrep rg sed cut uniq less journalctl dmesg cd ulimit true "
