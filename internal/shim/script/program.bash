#!@BASH@ -p
@MARK@
# Stands in for the program of its name. With -p, bash leaves BASH_ENV unread
# and passes exported functions on untouched.

@COMMON@
@READ@
@EXEC@
@LAUNCH@
memcap_find @NAME@
memcap_launch @NAME@ "$@"
