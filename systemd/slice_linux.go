package systemd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"

	"github.com/memcap/memcap/internal/pool"
)

// ensureSlices gives the slices of the chain their limits, and returns the name
// of the innermost. A slice needs no unit file, and starts with the first scope
// in it. Start that scope in mode "replace": an idle slice may be stopping.
func ensureSlices(ctx context.Context, conn *dbus.Conn, chain []pool.Level) (string, error) {
	stopWhenIdle(rootSlice)
	var slice string
	for _, level := range chain {
		slice = pool.SliceName(level.Name)
		stopWhenIdle(slice)
		// Setting a property writes a file, so most runs only look.
		if p, err := conn.GetUnitTypePropertyContext(ctx, slice, "Slice", "MemoryMax"); err == nil && p.Value.Value() == uint64(level.Limit) {
			continue
		}
		if err := limitSlice(ctx, conn, level, true); err != nil {
			return "", err
		}
	}
	return slice, nil
}

// rootSlice is implied by the names of all the others.
const rootSlice = "memcap.slice"

func limitSlice(ctx context.Context, conn *dbus.Conn, level pool.Level, runtime bool) error {
	slice := pool.SliceName(level.Name)
	err := conn.SetUnitPropertiesContext(ctx, slice, runtime,
		dbus.Property{Name: "MemoryMax", Value: godbus.MakeVariant(uint64(level.Limit))},
		dbus.Property{Name: "MemorySwapMax", Value: godbus.MakeVariant(uint64(0))})
	if err != nil {
		return fmt.Errorf("set MemoryMax of %s: %w", slice, err)
	}
	return nil
}

// stopWhenIdle has systemd stop a slice once it is empty, which a client could
// not do without racing the next run. The setting is open to transient units
// alone over D-Bus, hence a drop-in. Without it an empty slice merely stays.
func stopWhenIdle(slice string) {
	file := idleFile(slice)
	if info, err := os.Stat(file); err == nil && info.Size() > 0 {
		return
	}
	if os.MkdirAll(filepath.Dir(file), 0o755) == nil {
		_ = os.WriteFile(file, []byte("[Unit]\nStopWhenUnneeded=yes\n"), 0o644)
	}
}

func idleFile(slice string) string {
	dir := "/run/systemd/system"
	if uid := os.Geteuid(); uid != 0 {
		dir = "/run/user/" + strconv.Itoa(uid) + "/systemd/user"
	}
	return dir + "/" + slice + ".d/memcap-idle.conf"
}
