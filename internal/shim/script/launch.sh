# memcap_find NAME sets memcap_real to the program that NAME would be without
# the stand-ins. One before us on PATH may be the wrapper that called us, so one
# after us is preferred.
memcap_find() {
	local rest="$PATH:" file first second passed=''
	memcap_real=''
	while [ -n "$rest" ]; do
		file=${rest%%:*} rest=${rest#*:}
		file=${file:-.}/$1
		if [ ! -f "$file" ] || [ ! -x "$file" ]; then
			continue
		elif [ "$file" -ef "$0" ]; then
			passed=1
		elif { read -r first && [ "${first#\#!}" != "$first" ] && read -r second; } 2>/dev/null <"$file" && [ "$second" = '@MARK@' ]; then
			continue
		elif [ -n "$passed" ]; then
			memcap_real=$file
			return
		else
			memcap_real=${memcap_real:-$file}
		fi
	done
	[ "$1" != bash ] || memcap_real=${memcap_real:-$BASH}
	[ -z "$memcap_real" ] || return 0
	printf '%s: command not found\n' "$1" >&2
	exit 127
}

# memcap_launch NAME [ARG...] becomes memcap_real, under memcap if that is wanted.
memcap_launch() {
	if memcap_wanted; then
		memcap_locate "$0"
		memcap_exec "$memcap_binary" "$memcap_binary" shim exec @FLAGS@-- "$memcap_real" "$@"
	fi
	local memcap_name="$1"
	shift
	memcap_exec "$memcap_name" "$memcap_real" "$@"
}
