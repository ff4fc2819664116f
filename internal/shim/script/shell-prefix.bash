#!@BASH@ -p
@MARK@
# Runs its one argument as a shell line, as CLAUDE_CODE_SHELL_PREFIX must.

@COMMON@
@READ@
@EXEC@
@LAUNCH@
if (($# != 1)); then
	echo "memcap: $0 takes a whole command line as one argument, and got $#; put the line in quotes" >&2
	exit 125
fi
# For a zsh user, Claude Code's line begins by reading a snapshot in zsh syntax.
memcap_shell=bash
[[ ${1%%&&*} != *shell-snapshots/snapshot-zsh-* ]] || memcap_shell=zsh
if [[ ${SHELL-} == /*/"$memcap_shell" && -x $SHELL && ! $SHELL -ef ${0%/*}/$memcap_shell ]]; then
	memcap_real=$SHELL
else
	memcap_find $memcap_shell
fi
[[ $1 != [-+]* ]] || memcap_launch $memcap_shell -c -- "$1"
memcap_launch $memcap_shell -c "$1"
