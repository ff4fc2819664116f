package systemd

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/memcap/memcap/internal/pool"
)

// mockManager greets as a user's manager does, and then refuses every call. If
// slow, it leaves systemd's own calls unanswered instead.
func mockManager(t *testing.T, slow bool) {
	dir := t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", dir)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "")
	if err := os.Mkdir(dir+"/systemd", 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", dir+"/systemd/private")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			peer, err := listener.Accept()
			if err != nil {
				return
			}
			go serveMock(peer, slow)
		}
	}()
}

func serveMock(peer net.Conn, slow bool) {
	defer func() { _ = peer.Close() }()
	in := bufio.NewReader(peer)
	for _, answer := range []string{"REJECTED EXTERNAL\r\n", "OK 0123456789abcdef0123456789abcdef\r\n", ""} {
		_, _ = in.ReadString('\n')
		_, _ = io.WriteString(peer, answer)
	}
	for {
		call, err := dbus.DecodeMessage(in)
		if err != nil {
			return
		}
		if slow && call.Headers[dbus.FieldDestination].Value() == "org.freedesktop.systemd1" {
			continue
		}
		reply := dbus.Message{Type: dbus.TypeError, Headers: map[dbus.HeaderField]dbus.Variant{
			dbus.FieldErrorName:   dbus.MakeVariant("org.freedesktop.DBus.Error.AccessDenied"),
			dbus.FieldReplySerial: dbus.MakeVariant(call.Serial()),
		}}
		_ = reply.EncodeTo(peer, binary.LittleEndian)
	}
}

func TestSlowManagerIsToldFromRefusal(t *testing.T) {
	calls := map[string]func(context.Context, *sd.Conn) error{
		"scope": func(ctx context.Context, conn *sd.Conn) error { return start(ctx, conn, "a.scope", nil) },
		"slice": func(ctx context.Context, conn *sd.Conn) error {
			return limitSlice(ctx, conn, pool.Level{Name: "a"}, false)
		},
		"root": func(ctx context.Context, conn *sd.Conn) error {
			_, err := new(scope).managerRoot(ctx, conn, true)
			return err
		},
		"delegation": func(ctx context.Context, _ *sd.Conn) error {
			_, err := AskManager(true)(ctx, "a.scope")
			return err
		},
	}
	for _, manager := range []struct {
		slow      bool
		wait      time.Duration
		want, not string
	}{
		{true, 50 * time.Millisecond, "did not answer", "refused"},
		{false, workDeadline, "refused", "did not answer"},
	} {
		mockManager(t, manager.slow)
		for name, call := range calls {
			conn, err := connect(true, workDeadline)
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), manager.wait)
			err = call(ctx, conn)
			cancel()
			conn.Close()
			if err == nil || !strings.Contains(err.Error(), manager.want) || strings.Contains(err.Error(), manager.not) {
				t.Errorf("%s: got %v, want %q", name, err, manager.want)
			}
		}
	}
}
