package rlimit

import (
	"context"
	"fmt"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/size"
)

// New returns the backend. With ceiling set, a zero soft limit stands for the
// request's ceiling; without, it only sets the limits given, for use beside
// another backend. A zero hard limit is the soft one, and a negative limit is
// the inherited hard one.
func New(soft, hard int64, ceiling bool) backend.Backend {
	return addressSpace{soft, hard, ceiling}
}

type addressSpace struct {
	soft, hard int64
	ceiling    bool
}

func (a addressSpace) Prepare(_ context.Context, req *backend.Request) (*backend.Setup, error) {
	setup := new(backend.Setup)
	var inherited unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &inherited); err != nil {
		return nil, backend.Refuse("use --fallback watch", "can't read RLIMIT_AS: %v", err)
	}
	derived := a.soft == 0 && a.ceiling && req.Memory > 0
	switch {
	case derived:
		a.soft = req.Memory
	case a.soft == 0:
		a.soft = a.hard
	}
	if a.soft == 0 {
		return setup, nil
	}
	if a.hard == 0 {
		a.hard = a.soft
	}
	// Both go in one call: a hard limit below the soft one is refused. Neither
	// may loosen what was inherited, though root could.
	limit := specs.POSIXRlimit{Type: "RLIMIT_AS", Hard: min(uint64(a.hard), inherited.Max)}
	limit.Soft = min(uint64(a.soft), limit.Hard)
	if derived {
		limit.Soft = min(limit.Soft, inherited.Cur)
	} else if a.soft > 0 && limit.Soft < uint64(a.soft) {
		setup.Warnings = append(setup.Warnings, fmt.Sprintf(
			"the address space is limited to %s, the inherited hard limit", size.Format(int64(limit.Soft))))
	}
	setup.Rlimits = append(setup.Rlimits, limit)
	return setup, nil
}
