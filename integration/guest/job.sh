#!/bin/bash
# The guest's job: one pass of the command in /job/settings, as the user there.
# The host reads the second serial port.

# shellcheck source=/dev/null
. /job/settings

# A pass is an agent as the docs would set it up: it lives in a leaf of a
# delegated service, so that all four backends can be had.
enter() {
	local unit
	unit=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
	mkdir "$unit/tests" && echo $$ >"$unit/tests/cgroup.procs" || exit
	export PATH=/job/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
	export RIG_BIN=/job/bin RIG_GUEST=$guest
	cd /job/src/integration && command_of_pass
}

pass() {
	local service=(--quiet --wait --pipe --unit=tests -p Delegate=yes -p TasksMax=infinity
		-p OOMPolicy=continue -p IgnoreSIGPIPE=no /bin/bash /job/job.sh enter)
	case $1 in
	root) systemd-run -E HOME=/root "${service[@]}" ;;
	user) setpriv --reuid agent --regid agent --init-groups \
		env XDG_RUNTIME_DIR=/run/user/1000 systemd-run --user "${service[@]}" ;;
	esac
}

if [[ $1 == enter ]]; then
	enter
	exit
fi

stty -F /dev/ttyS1 raw
{
	echo "guest: $guest, Linux $(uname -r), as $user"
	pass "$user" </dev/null
	printf '\nguest: exit %d\n' $?
} 2>&1 | cat >/dev/ttyS1
# Setting a terminal's modes waits for its output to drain.
stty -F /dev/ttyS1 raw
