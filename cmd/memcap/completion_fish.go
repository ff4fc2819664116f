package main

import (
	"fmt"
	"strings"
)

const fishScript = `# fish completion for memcap, from "memcap completion fish".

# Succeeds if the words so far are memcap and then exactly the arguments.
function __memcap_after
    set -l words (commandline -opc)
    test "$words[2..]" = "$argv"
end

# Prints the words that follow the name of command $argv[1], if that is in use.
function __memcap_words
    set -l words (commandline -opc)
    set -l name (string split ' ' -- $argv[1])
    set -e words[1]
    if test "$name" = run; and string match -q -- '-*' "$words[1]$(commandline -ct)"
        set -p words run
    end
    test "$words[1..$(count $name)]" = "$name"; or return
    for word in $words[(math (count $name) + 1)..]
        printf '%s\n' $word
    end
end

# Succeeds while flags of command $argv[1] may follow. If it wraps another, the
# rest of $argv is its flags, for argparse.
function __memcap_in
    set -l words (__memcap_words $argv[1]); or return
    set -q argv[2]; or return 0
    contains -- -- $words; and return 1
    argparse -s $argv[2..] -- $words 2>/dev/null; or return 0
    not set -q argv[1]
end

# Completes the command that command $argv[1] wraps.
function __memcap_wrapped
    argparse -s $argv[2..] -- (__memcap_words $argv[1]) 2>/dev/null
    and complete -C (string join ' ' -- (string escape -- $argv) (commandline -ct) | string collect; or echo)
end

complete -c memcap -f
`

func fishCompletion() string {
	quote := func(s string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(s) + "'" }
	var b strings.Builder
	b.WriteString(fishScript)
	for _, group := range append([]string{""}, groups()...) {
		for _, word := range wordsAfter(group) {
			fmt.Fprintf(&b, "complete -c memcap -n '__memcap_after %s' -a %s -d %s\n", group, word, quote(summaryOf(strings.TrimSpace(group+" "+word))))
		}
	}
	for _, c := range commandsUnder("") {
		arguments := `"` + c.name + `"`
		if c.wraps {
			specs := "h/help"
			for _, f := range c.visibleFlags() {
				specs += " " + strings.TrimPrefix(f.short+"/"+f.name, "/")
				if f.arg != "" {
					specs += "="
				}
			}
			fmt.Fprintf(&b, "set -g __memcap_%s %s\n", c.name, specs)
			arguments += " $__memcap_" + c.name
			fmt.Fprintf(&b, "complete -c memcap -n '__memcap_words %s >/dev/null' -a '(__memcap_wrapped %s)'\n", c.name, arguments)
		}
		head := "complete -c memcap -n '__memcap_in " + arguments + "'"
		if words := c.operandWords(); words != nil {
			fmt.Fprintf(&b, "%s -a '%s'\n", head, strings.Join(words, " "))
		}
		for _, f := range c.visibleFlags() {
			line := head + " -l " + f.name
			if f.short != "" {
				line += " -s " + f.short
			}
			switch {
			case f.arg == "FILE":
				line += " -r -F"
			case f.arg == "DIR":
				line += " -x -a '(__fish_complete_directories (commandline -ct))'"
			case f.arg != "":
				line += " -x -a '" + strings.Join(f.valueWords(), " ") + "'"
			}
			b.WriteString(line + " -d " + quote(f.brief()) + "\n")
		}
	}
	return b.String()
}
