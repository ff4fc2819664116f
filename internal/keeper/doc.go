// Package keeper is the small process that stands between the caller and the
// command for the length of one run, and the caller's handle on it.
//
// The keeper is the command's parent and subreaper, so no descendant escapes
// it. It runs the watch and the timeout, holds a scope open until the counters
// are read, and ends the tree when the caller dies. It has a process group of
// its own, out of reach of what kills the caller's, while the command is where
// it would be bare.
package keeper
