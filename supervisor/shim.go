package supervisor

import (
	"context"
	"errors"

	"github.com/memcap/memcap/internal/shim"
)

// Shims names stand-ins for a harness's shell and programs, which run them
// under memcap wherever a limit is set. They need Linux.
type Shims struct {
	// Dir holds them, and may be moved or mounted elsewhere afterwards.
	Dir string
	// Harness is "holmes", "gptme" or "claude-code". Empty means a stand-in of
	// each kind: a bash, a shell prefix and a file for BASH_ENV.
	Harness string
	// Programs get a stand-in each. For "holmes", none means kubectl, jq, helm
	// and argocd.
	Programs []string
}

// InstalledShims is the result of [Shims.Install].
type InstalledShims struct {
	// Exports holds the shell lines that put the stand-ins to use.
	Exports string
	// Proved names those that were seen to intercept a call. Warnings names
	// each that could not be tried, for want of its shell.
	Proved   []string
	Warnings []string
}

// Install writes the stand-ins and a copy of the memcap binary at the given
// path, and tries each one. If a file that it did not make is in the way, it
// changes nothing.
func (s Shims) Install(ctx context.Context, binary string) (*InstalledShims, error) {
	if binary == "" {
		return nil, errors.New("no memcap binary for the stand-ins to call; give its path")
	}
	done, err := shim.Install(ctx, shim.Set(s), binary)
	return (*InstalledShims)(done), err
}

// Remove deletes the stand-ins named, or with no Harness and no Programs all in
// Dir, and with the last one all else that Install made. It returns the names
// of the files deleted.
func (s Shims) Remove() ([]string, error) { return shim.Remove(shim.Set(s)) }
