// Package spawn starts a keeper process. It stands apart from package keeper,
// and imports next to nothing, so that it is ready early in initialization.
package spawn
