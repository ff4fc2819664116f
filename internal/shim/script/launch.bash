# memcap_find NAME sets memcap_real to the program that NAME would be without
# the stand-ins. One before us on PATH may be the wrapper that called us, so one
# after us is preferred.
memcap_find() {
	local rest=$PATH: file first second passed=''
	memcap_real=''
	while [[ $rest ]]; do
		file=${rest%%:*} rest=${rest#*:}
		file=${file:-.}/$1
		[[ -f $file && -x $file ]] || continue
		if [[ $file -ef $0 ]]; then
			passed=1
		elif { read -r first && [[ $first == '#!'* ]] && read -r second; } 2>/dev/null <"$file" && [[ $second == '@MARK@' ]]; then
			continue
		elif [[ $passed ]]; then
			memcap_real=$file
			return
		else
			memcap_real=${memcap_real:-$file}
		fi
	done
	[[ $memcap_real || $1 != bash ]] || memcap_real=$BASH
	[[ ! $memcap_real ]] || return 0
	echo "$1: command not found" >&2
	exit 127
}

# memcap_exec NAME PATH [ARG...] execs with the variables put back that bash
# changed on starting this script.
memcap_exec() {
	local memcap_entry memcap_entries=() memcap_fixed=()
	mapfile -d '' memcap_entries 2>/dev/null </proc/self/environ && export -n PWD OLDPWD
	for memcap_entry in "${memcap_entries[@]}"; do
		case $memcap_entry in
		PS[124]=* | PWD=* | OLDPWD=* | IFS=* | OPTIND=*) export "${memcap_entry?}" ;;
		SHELLOPTS=* | BASHOPTS=*) memcap_fixed+=("$memcap_entry") ;; # read-only here
		esac
	done
	((${#memcap_fixed[@]} == 0)) || exec /usr/bin/env "${memcap_fixed[@]}" "${@:2}"
	exec -a "$1" "${@:2}"
}

# memcap_launch NAME [ARG...] becomes memcap_real, under memcap if that is wanted.
memcap_launch() {
	memcap_wanted || memcap_exec "$1" "$memcap_real" "${@:2}"
	memcap_locate "$0"
	memcap_exec "$memcap_binary" "$memcap_binary" shim exec @FLAGS@-- "$memcap_real" "$@"
}
