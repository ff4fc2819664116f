package classify

import (
	"iter"
	"path"
	"slices"
	"strings"
)

// shellWords splits a command, and any shell line in it, into rough words with
// "|" and ";" as words of their own. It ignores quoting, and so sees into
// nested shell lines too.
func shellWords(command []string) []string {
	line := strings.NewReplacer("||", " ; ", "|", " | ", "&&", " ; ", ";", " ; ", "\n", " ; ", "$(", " ; ", "`", " ; ",
		"(", " ", ")", " ", `"`, "", "'", "").Replace(strings.Join(command, " "))
	return strings.Fields(line)
}

// uses yields each use of a program: the words from it to its pipeline's end.
func uses(words []string, program string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		start := -1
		for i, w := range append(slices.Clip(words), ";") {
			switch {
			case start < 0 && path.Base(w) == program:
				start = i
			case start >= 0 && w == ";":
				if !yield(words[start:i]) {
					return
				}
				start = -1
			}
		}
	}
}

func runs(words []string, program string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return path.Base(w) == program })
}

// formatsLocally reports whether kubectl is given an output format for which it
// fetches whole objects and then prints little.
func formatsLocally(args []string) bool {
	for i, arg := range args {
		if arg == "|" {
			break
		}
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
		func(filter string) bool { return runs(args[pipe:], filter) })
}
