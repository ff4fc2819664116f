package systemd

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestBusPath(t *testing.T) {
	for address, want := range map[string]string{
		"":                                   "standard",
		"autolaunch:":                        "standard",
		"tcp:host=localhost,path=/no":        "standard",
		"unix:path=/run/a%20b,guid=1":        "/run/a b",
		"unixexec:path=/no;unix:abstract=/x": "@/x",
	} {
		if got := busPath(address, "standard"); got != want {
			t.Errorf("%q: got %q, want %q", address, got, want)
		}
	}
}

func TestSlicePath(t *testing.T) {
	if got := slicePath(`a-b\x2dc-d.slice`); got != `/a.slice/a-b\x2dc.slice/a-b\x2dc-d.slice` {
		t.Error(got)
	}
}

func TestMuteSocketIsGivenUp(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", dir)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "")
	listener, err := net.Listen("unix", dir+"/bus")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	if _, err := connect(true, 50*time.Millisecond); err == nil || !strings.Contains(err.Error(), "no answer") {
		t.Errorf("got %v", err)
	}
	if address := os.Getenv("DBUS_SESSION_BUS_ADDRESS"); address != "" {
		t.Errorf("the environment was changed to %q", address)
	}
}
