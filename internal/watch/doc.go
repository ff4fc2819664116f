// Package watch samples the real memory of a process tree, and says when the
// tree has passed its limit, is about to fill its container, or is thrashing.
//
// It starts no goroutine and never sleeps: the keeper calls [Watch.Sample] from
// its own loop, at the pace that each reading asks for. docs/pods.md describes
// what is counted and what sampling can miss.
package watch
