package main

import (
	"fmt"
	"strings"
)

const zshScript = `#compdef memcap
# zsh completion for memcap, from "memcap completion zsh".

_memcap() {
  local name=run
  local -a choices
  if [[ $words[2] != -* ]]; then
    name=
    while true; do
      case $name in
%s      *) break ;;
      esac
      if (( CURRENT == 2 )); then
        _describe command choices
        return
      fi
      name=${name:+$name }$words[2]
      shift words
      (( CURRENT-- ))
    done
  fi
  case $name in
%s  esac
}

if [[ $funcstack[1] == _memcap ]]; then
  _memcap "$@"
else
  compdef _memcap memcap
fi
`

func zshCompletion() string {
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	escape := strings.NewReplacer("[", `\[`, "]", `\]`, ":", `\:`).Replace
	var groupCases, commandCases strings.Builder
	for _, group := range append([]string{""}, groups()...) {
		fmt.Fprintf(&groupCases, "      '%s') choices=(\n", group)
		for _, word := range wordsAfter(group) {
			fmt.Fprintf(&groupCases, "        %s\n", quote(word+":"+summaryOf(strings.TrimSpace(group+" "+word))))
		}
		groupCases.WriteString("      ) ;;\n")
	}
	for _, c := range commandsUnder("") {
		operands := "'*:operand:(" + strings.Join(c.operandWords(), " ") + ")'"
		if c.wraps {
			operands = "'(-)1:command:_command_names -e' '*::argument:_normal'"
		}
		fmt.Fprintf(&commandCases, "  '%s') _arguments -s -S \\\n", c.name)
		for _, f := range c.visibleFlags() {
			action := " "
			switch {
			case f.arg == "FILE":
				action = "_files"
			case f.arg == "DIR":
				action = "_files -/"
			case f.name == "property":
				action = `{compadd -S "" ` + strings.Join(f.valueWords(), " ") + "}"
			case f.choices != nil:
				action = "(" + strings.Join(f.choices, " ") + ")"
			}
			for _, spec := range f.spellings() {
				value, joint := "", ""
				if f.arg != "" {
					value, joint = ":"+escape(f.arg)+":"+action, "+"
					if strings.HasPrefix(spec, "--") {
						joint = "="
					}
				}
				fmt.Fprintf(&commandCases, "    %s \\\n", quote("*"+spec+joint+"["+escape(f.brief())+"]"+value))
			}
		}
		fmt.Fprintf(&commandCases, "    '--help[show help]' %s ;;\n", operands)
	}
	return fmt.Sprintf(zshScript, &groupCases, &commandCases)
}
