// Hog is the tests' bounded consumer of memory:
//
//	hog MIB [SECONDS]
//
// maps and touches MIB mebibytes (at most 2048), one at a time, then sleeps.
// It exits 1 with a message if a mapping is refused, and 2 if misused.
//
// The Go runtime reserves about 700 MiB of address space, so it cannot start
// under the limits that the tests set. The hog is therefore all assembly, and
// is linked with -E=main.start so that the runtime never runs.
package main

func start()

func main() { panic("link with -ldflags=-E=main.start") }
