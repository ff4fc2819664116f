package main

import (
	"fmt"
	"strings"
)

const bashScript = `# bash completion for memcap, from "memcap completion bash".

# Sets flags, and wraps or operands, for the command $1.
_memcap_command() {
    case $1 in
%s    *) return 1 ;;
    esac
}

# Sets values to the compgen options for the value of flag $2 of command $1.
_memcap_value() {
    case "$1 $2" in
%s    *) return 1 ;;
    esac
}

_memcap() {
    local cur=${COMP_WORDS[COMP_CWORD]} name=${COMP_WORDS[1]} i=2 word flag='' flags='' operands='' wraps='' dashed='' values=()
    case $name in
    -*) name=run i=1 ;;
%s    esac
    if ((COMP_CWORD < i)); then
        ((COMP_CWORD == 1)) && operands='%s'
        mapfile -t COMPREPLY < <(compgen -W "$operands" -- "$cur")
        return
    fi
    _memcap_command "$name" || return

    # bash makes words of its own of = and :, as in -p MemoryMax=1G.
    for (( ; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $word == [=:] ]]; then
            [[ $flag ]] || flag=$word values=()
        elif [[ $flag ]]; then
            flag=
        elif [[ $dashed || $word != -* ]]; then
            [[ $wraps ]] && break
        elif [[ $word == -- ]]; then
            dashed=1
        elif _memcap_value "$name" "$word"; then
            flag=$word
        fi
    done

    if [[ $flag ]]; then
        [[ $cur == = ]] && cur=
        ((${#values[@]})) || return
        mapfile -t COMPREPLY < <(compgen "${values[@]}" -- "$cur")
        [[ ${values[0]} == -W ]] || compopt -o filenames 2>/dev/null
        [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null
    elif ((i == COMP_CWORD)) && [[ ! $dashed && ($cur == -* || ! $wraps$operands) ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$flags" -- "$cur")
    elif [[ ! $wraps ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$operands" -- "$cur")
    elif ((i == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$cur")
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$i"
    else
        compopt -o default 2>/dev/null
    fi
    return 0
}

complete -F _memcap memcap
`

func bashCompletion() string {
	var commandCases, valueCases, groupCases strings.Builder
	for _, c := range commandsUnder("") {
		names := []string{"--help"}
		for _, f := range c.visibleFlags() {
			names = append(names, "--"+f.name)
			if f.arg == "" {
				continue
			}
			var values string
			switch {
			case f.arg == "FILE":
				values = "-f"
			case f.arg == "DIR":
				values = "-d"
			case f.valueWords() != nil:
				values = "-W '" + strings.Join(f.valueWords(), " ") + "'"
			}
			fmt.Fprintf(&valueCases, "    '%s %s') values=(%s) ;;\n", c.name, strings.Join(f.spellings(), "' | '"+c.name+" "), values)
		}
		rest := "operands='" + strings.Join(c.operandWords(), " ") + "'"
		if c.wraps {
			rest = "wraps=1"
		}
		fmt.Fprintf(&commandCases, "    '%s') flags='%s' %s ;;\n", c.name, strings.Join(names, " "), rest)
	}
	for _, group := range groups() {
		fmt.Fprintf(&groupCases, "    %s) name+=\" ${COMP_WORDS[2]-}\" i=3 operands='%s' ;;\n", group, strings.Join(wordsAfter(group), " "))
	}
	return fmt.Sprintf(bashScript, &commandCases, &valueCases, &groupCases, strings.Join(wordsAfter(""), " "))
}
