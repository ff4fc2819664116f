// Package supervisor runs a command under a memory ceiling and says how it
// ended.
//
// Start with [Command] and [Cmd.Run]. The ceiling covers the command's whole
// process tree and never the caller. It is held by a delegated cgroup v2, else
// a systemd scope, else RLIMIT_AS and a watch on the tree; the [Result] names
// the backend and says why each better one was passed over. A non-zero exit is
// a Result, not an error.
//
// The package never logs, exits, sets variables or reaps other children. It
// reads settings only in [Cmd.LoadSettings], and handles signals or moves the
// calling process only with [Cmd.Standalone] or [Delegate].
//
// # The keeper
//
// On Linux each run has a keeper process, which ends the tree if the caller
// dies. It is the calling program itself, executed again under the name
// memcap-keeper: an init function that this package imports sees the name,
// serves the run and exits, so main is never reached and needs no change. Other
// packages' init functions may run first. Set [Cmd.KeeperPath] if they must not, or
// if the program is a plugin or a shared library. [Cmd.Diagnose] runs its trial
// the same way, with the argument --memcap-doctor-trial.
package supervisor
