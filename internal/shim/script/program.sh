#!/bin/sh
@MARK@
# Stands in for the program of its name, where there may be no bash.

@COMMON@
# memcap_exec NAME PATH [ARG...] has to leave out NAME, which sh can't pass on.
memcap_exec() {
	shift
	exec "$@"
}

@LAUNCH@
memcap_find @NAME@
memcap_launch @NAME@ "$@"
