# shellcheck shell=bash
@MARK@
# As BASH_ENV, this starts the bash that reads it again, under memcap. It runs
# in the user's shell, with any of -e, -u and -x, and must leave no trace there.
{ memcap_options=$- && set +x; } 2>/dev/null

@COMMON@
@READ@
# If memcap finds no limit after all, it execs bash again with this pid named.
if [[ ${MEMCAP_SHIM_PID-} != "$$" ]] && memcap_wanted; then
	memcap_locate "${BASH_SOURCE[0]}"
	if ! memcap_read 2>/dev/null </proc/self/cmdline; then
		echo "memcap: can't read /proc/self/cmdline, so the command was not run; mount /proc" >&2
		exit 125
	fi
	exec "$memcap_binary" shim exec @FLAGS@--from-bash-env -- "$BASH" "${memcap_words[@]}"
fi
unset -f memcap_wanted memcap_locate memcap_read
unset MEMCAP_SHIM_PID

# What BASH_ENV named before. Like bash, expand the name and let it be missing.
if [[ ${MEMCAP_BASH_ENV-} && ! ${memcap_earlier-} ]]; then
	eval "memcap_earlier=\"$MEMCAP_BASH_ENV\""
	[[ $memcap_earlier == */* ]] || memcap_earlier=./$memcap_earlier
	# shellcheck source=/dev/null
	[[ ! -e $memcap_earlier ]] || . "$memcap_earlier"
	unset memcap_earlier
fi
[[ ${memcap_options-} != *x* ]] || set -x
{ unset memcap_options; } 2>/dev/null
