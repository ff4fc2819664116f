# memcap_wanted succeeds if memcap should be asked to run the command. It is a
# cheap first look: memcap itself reads the files and has the last word.
memcap_wanted() {
	[ -z "${MEMCAP_RUN-}" ] || return 1
	local own='' space
	if [ -n "${MEMCAP_MEMORY-}${MEMCAP_POOL-}${MEMCAP_ADDRESS_SPACE-}${MEMCAP_CONFIG-}" ] || [ -e /etc/memcap/config.toml ] ||
		[ -e "${XDG_CONFIG_HOME-}/memcap/config.toml" ] || [ -e "${HOME-}/.config/memcap/config.toml" ]; then
		own=1
	elif [ -z "${TOOL_MEMORY_LIMIT_MB-}${GPTME_SHELL_MEMORY_LIMIT-}${SHELL_MEMORY_LIMIT-}${CLAUDE_CODE_TOOL_MEMORY_LIMIT-}" ] &&
		[ ! -e "${HOME-}/.config/gptme/config.toml" ]; then
		return 1
	fi
	# The Go runtime would crash, with a dump, before memcap could say anything.
	space=$(ulimit -S -v)
	[ "$space" != unlimited ] && [ "$space" -lt @MIN_SPACE@ ] || return 0
	if [ -n "$own" ]; then
		echo "memcap: not enforced: memcap can't start under the inherited ulimit -v $space, so only that applies; raise it to @MIN_SPACE@ or more" >&2
	fi
	return 1
}

# memcap_locate STAND-IN sets memcap_binary. No path is written into this file,
# so that its directory can be mounted or moved anywhere.
memcap_locate() {
	local self="$1"
	[ ! -L "$self" ] || self=$(command -p readlink -f -- "$self")
	case $self in
	*/*) memcap_binary=${self%/*}/memcap ;;
	*) memcap_binary=./memcap ;;
	esac
	[ ! -x "$memcap_binary" ] || return 0
	printf 'memcap: %s is missing, so the command was not run; run memcap shim install again\n' "$memcap_binary" >&2
	exit 125
}
