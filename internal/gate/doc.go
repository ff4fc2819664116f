// Package gate starts a process whose limits are in force before its first
// instruction.
//
// os/exec can set no rlimit, and a Go trampoline crashes now and then, because
// the runtime allocates after the limit is set. So the parent lists the system
// calls to make, forks, and the child makes them and nothing else: it has one
// thread, all signals blocked, and never enters the runtime. The fork is a real
// one. A vfork child shares its parent's memory, and a group OOM kill takes
// every process that shares a victim's memory.
package gate
