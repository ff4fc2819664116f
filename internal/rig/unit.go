//go:build linux

package rig

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Unit is a transient systemd service that has yet to start. It belongs to
// the system's manager for root and to the user's otherwise, holds one command
// at a time, and is stopped when the test ends. Units exist only in a guest.
type Unit struct {
	Name       string
	properties []string
}

// Service returns a unit with properties such as "Delegate=yes",
// "MemoryMax=128M" or, for root, "User=agent".
func Service(t testing.TB, properties ...string) *Unit {
	t.Helper()
	needGuest(t)
	u := &Unit{Name: "rig-" + strings.ToLower(rand.Text()[:8]) + ".service", properties: properties}
	t.Cleanup(func() { Exec(t, "systemctl", Manager(), "stop", u.Name) }) // fails if it has ended
	return u
}

// Login returns a unit whose command runs in a real login session of "agent",
// who lingers, or of "visitor", who does not. It needs root.
func Login(t testing.TB, user string) *Unit {
	t.Helper()
	return Service(t, "User="+user, "PAMName=login")
}

// Command returns a command that runs argv as the unit's only process, with
// the command's own descriptors and exit status.
func (u *Unit) Command(t testing.TB, argv ...string) *exec.Cmd {
	t.Helper()
	// In a file, the arguments are safe from systemd's expansion of $.
	script := filepath.Join(Dir(t), "start")
	if err := os.WriteFile(script, fmt.Appendf(nil, "exec %s\n", Quote(argv...)), 0o644); err != nil {
		t.Fatal(err)
	}
	args := []string{Manager(), "--quiet", "--wait", "--pipe", "--collect", "--unit", u.Name}
	for _, name := range []string{"PATH", envBin, envGuest, envMark} {
		args = append(args, "--setenv", name+"="+os.Getenv(name))
	}
	for _, property := range u.properties {
		args = append(args, "--property", property)
	}
	return exec.Command("systemd-run", append(args, "/bin/sh", script)...)
}

// Exec runs argv in the unit to its end.
func (u *Unit) Exec(t testing.TB, argv ...string) *Result {
	t.Helper()
	return Start(t, u.Command(t, argv...)).Wait(t)
}

// Manager is the flag that picks the current user's systemd: --system or --user.
func Manager() string {
	if os.Geteuid() == 0 {
		return "--system"
	}
	return "--user"
}

// Systemctl runs systemctl on the current user's manager, and returns its
// trimmed output.
func Systemctl(t testing.TB, args ...string) string {
	t.Helper()
	needGuest(t)
	return strings.TrimSpace(Must(t, slices.Concat([]string{"systemctl", Manager()}, args)...))
}

// Swap turns on 1 GiB of swap until the test ends.
func Swap(t testing.TB) {
	t.Helper()
	needGuest(t)
	if os.Geteuid() != 0 {
		t.Fatal("only root can turn swap on: put AsRoot in the test's name")
	}
	const spare = "/dev/vdb"
	Must(t, "mkswap", spare)
	Must(t, "swapon", spare)
	t.Cleanup(func() { Must(t, "swapoff", spare) })
}

func needGuest(t testing.TB) {
	t.Helper()
	if !InGuest() {
		t.Fatal("this would change the host: run it with `make test-guest`")
	}
}
