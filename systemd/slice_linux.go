package systemd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/memcap/memcap/internal/pool"
)

const (
	// lastingControl is where the system's manager keeps what was set for good.
	lastingControl = "/etc/systemd/system.control/"
	maxDropIn      = ".d/50-MemoryMax.conf"
	swapDropIn     = ".d/50-MemorySwapMax.conf"
	idleDropIn     = ".d/memcap-idle.conf"
)

// ensureSlices gives the slices of the chain their limits. A slice needs no
// unit file, and starts with the first scope in it. Start that scope in mode
// "replace": an idle slice may be stopping.
func ensureSlices(ctx context.Context, conn *sd.Conn, chain []pool.Level) error {
	stopWhenIdle(chain)
	for _, level := range chain {
		slice := pool.SliceName(level.Name)
		// Setting a property writes a file, so most runs only look.
		if p, err := conn.GetUnitTypePropertyContext(ctx, slice, "Slice", "MemoryMax"); err == nil && p.Value.Value() == uint64(level.Limit) {
			continue
		}
		if err := limitSlice(ctx, conn, level, false); err != nil {
			return err
		}
	}
	return nil
}

// LimitSlices gives the slices of a pool and its parents their limits now, in
// the manager of the calling user. If lasting, they outlive a reboot.
func LimitSlices(ctx context.Context, chain []pool.Level, lasting bool) error {
	conn, err := connect(os.Geteuid() != 0, workDeadline)
	if err != nil {
		return err
	}
	defer conn.Close()
	stopWhenIdle(chain)
	for _, level := range chain {
		if err := limitSlice(ctx, conn, level, lasting); err != nil {
			return err
		}
	}
	return nil
}

func limitSlice(ctx context.Context, conn *sd.Conn, level pool.Level, lasting bool) error {
	slice := pool.SliceName(level.Name)
	err := conn.SetUnitPropertiesContext(ctx, slice, !lasting,
		sd.Property{Name: "MemoryMax", Value: dbus.MakeVariant(uint64(level.Limit))},
		sd.Property{Name: "MemorySwapMax", Value: dbus.MakeVariant(uint64(0))})
	if err != nil {
		return fmt.Errorf("set MemoryMax of %s: %w", slice, callError(err))
	}
	return nil
}

// SliceLasts reports whether the system's manager has a lasting limit for a pool.
func SliceLasts(level pool.Level) bool {
	_, err := os.Stat(lastingControl + pool.SliceName(level.Name) + maxDropIn)
	return err == nil
}

// stopWhenIdle has systemd stop the slices once they are empty, which a client
// could not do without racing the next run. D-Bus offers that setting only to
// transient units, hence a drop-in. If that fails, an empty slice merely stays.
func stopWhenIdle(chain []pool.Level) {
	slices := []string{pool.RootSlice}
	for _, level := range chain {
		slices = append(slices, pool.SliceName(level.Name))
	}
	for _, slice := range slices {
		file := runtimeUnits() + "/" + slice + idleDropIn
		if info, err := os.Stat(file); (err != nil || info.Size() == 0) && os.MkdirAll(filepath.Dir(file), 0o755) == nil {
			_ = os.WriteFile(file, []byte(idleText()), 0o644)
		}
	}
}

// idleText names the state directory, so that removing a pool of the same name
// from another one, as a test may, leaves this slice alone.
func idleText() string {
	dir, _ := pool.Home()
	return fmt.Sprintf("# For the memcap pools in %q.\n[Unit]\nStopWhenUnneeded=yes\n", dir)
}

func runtimeUnits() string {
	if uid := os.Geteuid(); uid != 0 {
		return "/run/user/" + strconv.Itoa(uid) + "/systemd/user"
	}
	return "/run/systemd/system"
}

// ForgetSlice deletes the drop-ins of an idle pool's slice: the lasting ones too
// if asked, and with last those of the slice that holds all pools.
func ForgetSlice(level pool.Level, lasting, last bool) {
	remove := func(files ...string) {
		for _, file := range files {
			_ = os.Remove(file)
			_ = os.Remove(filepath.Dir(file))
		}
	}
	forget := func(slice string) {
		units, control := runtimeUnits()+"/"+slice, runtimeUnits()+".control/"+slice
		if text, _ := os.ReadFile(units + idleDropIn); string(text) == idleText() {
			remove(control+maxDropIn, control+swapDropIn, units+idleDropIn)
		}
	}
	slice := pool.SliceName(level.Name)
	if forget(slice); last {
		forget(pool.RootSlice)
	}
	if lasting {
		remove(lastingControl+slice+maxDropIn, lastingControl+slice+swapDropIn)
	}
}
