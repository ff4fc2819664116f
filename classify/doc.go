// Package classify says how a command ended, and whether it ran out of memory.
//
// [Judge] ranks what is known: the supervisor's own kills, then the kernel's
// counters, then signals and exit codes, then the command's text as a [Scanner]
// saw it. [Capture], [Excerpts] and [AgentText] fit the output into a model's
// context.
//
// The package makes no system calls, so it also serves for a command that ran
// elsewhere: write its output to a Scanner and pass that to Judge.
package classify
