# memcap_exec NAME PATH [ARG...] execs with the variables put back that bash
# changed on starting this script.
memcap_exec() {
	local memcap_entry memcap_words=() memcap_fixed=()
	memcap_read 2>/dev/null </proc/self/environ && export -n PWD OLDPWD
	for memcap_entry in "${memcap_words[@]}"; do
		case $memcap_entry in
		PS[124]=* | PWD=* | OLDPWD=* | IFS=* | OPTIND=*) export "${memcap_entry?}" ;;
		SHELLOPTS=* | BASHOPTS=*) memcap_fixed+=("$memcap_entry") ;; # read-only here
		esac
	done
	((${#memcap_fixed[@]} == 0)) || exec /usr/bin/env "${memcap_fixed[@]}" "${@:2}"
	exec -a "$1" "${@:2}"
}
