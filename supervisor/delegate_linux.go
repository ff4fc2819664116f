package supervisor

import (
	"context"

	"github.com/memcap/memcap/cgroup"
	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/systemd"
)

// Delegate moves the calling process from the root of its delegated cgroup (a
// unit with Delegate=yes, or a container's own cgroup namespace) to a leaf, so
// that it and its descendants can use the [Cgroup] backend. Call it before
// starting any other process: it fails if the root holds one.
func Delegate() error {
	here, err := backend.Unified(cgroupfs.Locate(0))
	if err != nil {
		return err
	}
	return cgroup.Delegate(context.Background(), here, systemd.AskManager(true))
}
