package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/pool"
)

// What the scope allows on top of the command's limits, for the keeper.
const (
	keeperMemory = 16 << 20
	keeperTasks  = 16
)

const controllerRemedy = "give user@.service a drop-in with Delegate=memory pids cpu, then log in again"

// New returns the backend for a caller that is at here. makeCgroup makes the
// command's leaf in the scope.
func New(here cgroupfs.Place, unit backend.Unit, makeCgroup backend.MakeCgroup) backend.Backend {
	return &scope{here, unit, makeCgroup}
}

type scope struct {
	here       cgroupfs.Place
	unit       backend.Unit
	makeCgroup backend.MakeCgroup
}

func (s *scope) Prepare(ctx context.Context, req *backend.Request) (*backend.Setup, error) {
	if s.here.ReadOnly {
		return nil, backend.Refuse("mount it writable; in a unit, ProtectControlGroups=no", "%s is mounted read-only", s.here.Mount)
	}
	user := s.unit.Manager == "user" || s.unit.Manager == "" && os.Geteuid() != 0
	conn, err := connect(user, greeting(req.Forced))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, workDeadline)
	defer cancel()

	root, err := s.managerRoot(ctx, conn, user)
	if err != nil {
		return nil, err
	}
	slice := s.unit.Slice
	switch {
	case len(req.Pools) > 0:
		slice = pool.SliceName(req.Pools[len(req.Pools)-1].Name)
	case slice != "":
		slice = strings.TrimSuffix(slice, ".slice") + ".slice"
	case user:
		slice = "app.slice"
	default:
		slice = "system.slice"
	}
	clamped, warnings, err := req.Leave(s.here, root+slicePath(slice))
	if err != nil {
		return nil, err
	}
	if len(req.Pools) > 0 {
		if err = ensureSlices(ctx, conn, req.Pools); err != nil {
			return nil, err
		}
	}
	setup, err := s.enter(ctx, conn, slice, clamped)
	if err != nil {
		refusal, ok := errors.AsType[*backend.Unavailable](err)
		if !ok {
			refusal = backend.Refuse("see the manager's log with journalctl", "%v", err)
		}
		// Even after an error, the manager may yet act on the request.
		refusal.KeeperMoved = true
		return nil, refusal
	}
	setup.Warnings = append(warnings, setup.Warnings...)
	return setup, nil
}

// slicePath is where a slice lies below its manager's root: a dash nests.
func slicePath(slice string) (dirs string) {
	for i, c := range slice {
		if c == '-' && i > 0 {
			dirs += "/" + slice[:i] + ".slice"
		}
	}
	return dirs + "/" + slice
}

// managerRoot returns the manager's directory, having checked that it can limit
// memory there.
func (s *scope) managerRoot(ctx context.Context, conn *sd.Conn, user bool) (string, error) {
	if !user {
		return s.here.Mount, nil
	}
	quoted, err := conn.GetManagerPropertyContext(ctx, "ControlGroup")
	if err != nil {
		return "", backend.Refuse("check `systemctl --user status`", "ask the user's manager for its cgroup: %v", callError(err))
	}
	cgroup, _ := strconv.Unquote(quoted)
	dir := path.Join(s.here.Mount, cgroup)
	if controllers, _ := cgroupfs.Words(dir, "cgroup.controllers"); !slices.Contains(controllers, "memory") {
		return "", backend.Refuse(controllerRemedy, "the user's manager lacks the memory controller (%s)", dir)
	}
	return dir, nil
}

// enter starts the scope around the keeper and divides it into its two leaves.
func (s *scope) enter(ctx context.Context, conn *sd.Conn, slice string, req *backend.Request) (*backend.Setup, error) {
	name := s.unit.Name
	if name == "" {
		name = req.RunName()
	}
	name = strings.TrimSuffix(name, ".scope") + ".scope"
	// A scope whose processes died before they were moved never becomes empty,
	// having never been full, and so systemd never removes it.
	req.Expect(name)
	defer req.Expect("")
	if err := start(ctx, conn, name, s.properties(slice, req)); err != nil {
		return nil, err
	}
	// "done" does not mean that the limit applies: systemd only logs a failure
	// to move a process or to write a limit.
	at, err := cgroupfs.Locate(req.Keeper)
	if err != nil || strings.TrimPrefix(path.Base(at.Dir), "_") != name {
		if len(req.Helpers()) == 0 {
			_, _ = conn.StopUnitContext(ctx, name, "replace", nil)
		}
		return nil, fmt.Errorf("systemd started %s but did not move the process into it", name)
	}
	if limit, ok := cgroupfs.Int(at.Dir, "memory.max"); req.Memory > 0 && (!ok || limit > req.Memory+keeperMemory) {
		return nil, backend.Refuse(controllerRemedy, "systemd did not apply MemoryMax to %s: the memory controller is missing", name)
	}
	leaf := at.Dir + backend.KeeperLeaf
	err = os.Mkdir(leaf, 0o755)
	for _, pid := range append([]int{req.Keeper}, req.Helpers()...) {
		if err == nil {
			err = cgroupfs.Write(leaf, "cgroup.procs", strconv.Itoa(pid))
		}
	}
	if err != nil {
		return nil, backend.Refuse("use the user's own manager (--user)", "%s was not delegated to this user: %v", name, err)
	}
	for i, dir := len(req.Pools)-1, path.Dir(at.Dir); i >= 0; i, dir = i-1, path.Dir(dir) {
		if _, ok := cgroupfs.Int(dir, "memory.max"); !ok {
			return nil, fmt.Errorf("systemd did not apply the limit of pool %s to %s", req.Pools[i].Name, dir)
		}
	}
	return s.makeCgroup(at.Dir, req)
}

func start(ctx context.Context, conn *sd.Conn, name string, properties []sd.Property) error {
	// go-systemd sends on this while it holds a lock: it needs the buffer and
	// must never be closed. If the connection drops, nothing is sent at all.
	done := make(chan string, 1)
	// "replace" overrides the stop of a pool's slice that has just gone idle.
	if _, err := conn.StartTransientUnitContext(ctx, name, "replace", properties, done); err != nil {
		if e, ok := errors.AsType[dbus.Error](err); ok && strings.HasSuffix(e.Name, ".UnitExists") {
			return backend.Refuse("choose another name with --unit, or stop that unit", "unit %s exists already", name)
		}
		return fmt.Errorf("start %s: %w", name, callError(err))
	}
	check := time.NewTicker(100 * time.Millisecond)
	defer check.Stop()
	for conn.Connected() {
		select {
		case result := <-done:
			if result != "done" {
				return fmt.Errorf("the start of %s ended as %q", name, result)
			}
			return nil
		case <-ctx.Done():
			return fmt.Errorf("start %s: %w", name, callError(ctx.Err()))
		case <-check.C:
		}
	}
	return fmt.Errorf("the connection to systemd dropped while it started %s", name)
}

// properties needs no OOMPolicy, which scopes reject before v252.5: delegation
// makes it "continue".
func (s *scope) properties(slice string, req *backend.Request) []sd.Property {
	description := s.unit.Description
	if description == "" { // never the command's arguments, which carry secrets
		description = "memcap run " + req.ID
	}
	// Left in the caller's unit, a witness would get the SIGTERM that stops it,
	// which would then be taken for one that the command has had.
	pids := []uint32{uint32(req.Keeper)}
	for _, pid := range req.Helpers() {
		pids = append(pids, uint32(pid))
	}
	list := []sd.Property{
		sd.PropDescription(description),
		sd.PropSlice(slice),
		sd.PropPids(pids...),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
	add := func(name string, set bool, value int64) {
		if set {
			list = append(list, sd.Property{Name: name, Value: dbus.MakeVariant(uint64(value))})
		}
	}
	add("MemoryMax", req.Memory > 0, req.Memory+keeperMemory)
	add("MemoryHigh", req.MemoryHigh > 0, req.MemoryHigh+keeperMemory)
	add("MemorySwapMax", req.Swap >= 0, req.Swap)
	add("TasksMax", req.Tasks > 0, req.Tasks+keeperTasks)
	add("CPUQuotaPerSecUSec", req.CPUQuota > 0, req.CPUQuota)
	add("CPUWeight", req.CPUWeight > 0, req.CPUWeight)
	return list
}
