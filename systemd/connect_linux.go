package systemd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/proc"
)

const (
	// greetDeadline lets a run fall back within a second of a mute socket.
	greetDeadline = 800 * time.Millisecond
	// busyDeadline is for a manager that is seen to be alive, and so only busy.
	busyDeadline = 5 * time.Second
	// workDeadline is for a manager that has answered, or has no fallback.
	workDeadline = 20 * time.Second
)

var errNoAnswer = errors.New("systemd did not answer in time; it is overloaded or stuck")

func greeting(patient bool) time.Duration {
	if patient {
		return workDeadline
	}
	return greetDeadline
}

// endpoint is a socket that leads to a manager.
type endpoint struct {
	path string
	// direct is the manager's own socket, which needs no bus and no Hello.
	direct bool
}

// endpoints lists where to try. godbus's own search is not used: it may start
// dbus-launch, sets a variable in our environment, and ignores XDG_RUNTIME_DIR.
func endpoints(user bool) []endpoint {
	if !user {
		bus := endpoint{path: busPath(os.Getenv("DBUS_SYSTEM_BUS_ADDRESS"), "/run/dbus/system_bus_socket")}
		if os.Geteuid() != 0 {
			return []endpoint{bus}
		}
		return []endpoint{{"/run/systemd/private", true}, bus}
	}
	// After su or sudo, the variables may be another user's.
	dir, address := os.Getenv("XDG_RUNTIME_DIR"), os.Getenv("DBUS_SESSION_BUS_ADDRESS")
	var st unix.Stat_t
	if unix.Stat(dir, &st) != nil || int(st.Uid) != os.Geteuid() {
		dir = "/run/user/" + strconv.Itoa(os.Geteuid())
	}
	return []endpoint{{dir + "/systemd/private", true}, {path: busPath(address, dir+"/bus")}}
}

// busPath finds the first Unix socket in a D-Bus address.
func busPath(address, standard string) string {
	for entry := range strings.SplitSeq(address, ";") {
		options, isUnix := strings.CutPrefix(entry, "unix:")
		for option := range strings.SplitSeq(options, ",") {
			key, escaped, _ := strings.Cut(option, "=")
			switch value, err := url.PathUnescape(escaped); {
			case !isUnix || err != nil:
			case key == "path":
				return value
			case key == "abstract":
				return "@" + value
			}
		}
	}
	return standard
}

// connect reaches the user's manager or the system's. The connection dies
// after workDeadline, which bounds every call on it.
func connect(user bool, patience time.Duration) (*sd.Conn, error) {
	deadline := time.Now().Add(patience)
	var failures []string
	for _, e := range endpoints(user) {
		conn, err := e.connect(deadline)
		if err == nil {
			return conn, nil
		}
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno
		}
		if !time.Now().Before(deadline) {
			failures = append(failures, fmt.Sprintf("%s: no answer in %v", e.path, time.Since(deadline.Add(-patience)).Round(100*time.Millisecond)))
			break
		}
		failures = append(failures, fmt.Sprintf("%s: %v", e.path, err))
	}
	if user {
		return nil, backend.Refuse("start it for good with `sudo loginctl enable-linger "+strconv.Itoa(os.Geteuid())+"`; su and sudo start none",
			"the user's systemd manager can't be reached (%s)", strings.Join(failures, ", "))
	}
	return nil, backend.Refuse("use a host that runs systemd, or name a cgroup with --cgroup-parent",
		"the system's systemd manager can't be reached (%s)", strings.Join(failures, ", "))
}

func (e endpoint) connect(deadline time.Time) (*sd.Conn, error) {
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: e.path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	_ = socket.SetDeadline(deadline)
	bus, err := e.greet(socket, deadline)
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	// go-systemd asks for two connections, for calls and for signals. One
	// serves for the few of each that a run has, and halves the greeting.
	conn, err := sd.NewConnection(func() (*dbus.Conn, error) { return bus, nil })
	if err == nil && !conn.Connected() {
		err = errors.New("the connection was closed")
	}
	_ = socket.SetDeadline(time.Now().Add(workDeadline))
	return conn, err
}

func (e endpoint) greet(socket *net.UnixConn, deadline time.Time) (*dbus.Conn, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	// The manager reads pids in its own namespace, where ours are strangers'.
	var peer *unix.Ucred
	_ = raw.Control(func(fd uintptr) { peer, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if peer == nil || peer.Pid == 0 {
		return nil, errors.New("it is in another pid namespace")
	}
	if s, err := new(proc.Reader).Stat(int(peer.Pid)); e.direct && err == nil && s.Name == "systemd" && !proc.Stopped(int(peer.Pid)) {
		deadline = deadline.Add(busyDeadline - greetDeadline)
		_ = socket.SetDeadline(deadline)
	}
	bus, err := dbus.NewConn(socket)
	if err != nil {
		return nil, err
	}
	if err = bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err == nil && !e.direct {
		err = bus.Hello()
	}
	if err != nil {
		_ = bus.Close()
		return nil, err
	}
	// If systemd reads a call together with the end of the greeting, it leaves
	// the call in its buffer until more arrives. So wait until it has read.
	_ = raw.Control(func(fd uintptr) {
		for pause := int64(20e3); e.direct && time.Now().Before(deadline); pause = min(2*pause, 2e6) {
			if unread, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ); unread == 0 || err != nil {
				return
			}
			_ = unix.Nanosleep(new(unix.NsecToTimespec(pause)), nil)
		}
	})
	return bus, nil
}

// callError words a failed call. A refusal and a slow manager need different
// fixes, and "i/o timeout" names neither.
func callError(err error) error {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return errNoAnswer
	}
	if _, refused := errors.AsType[dbus.Error](err); refused {
		return fmt.Errorf("systemd refused: %w", err)
	}
	return err
}

// AskManager returns a way to ask the user's manager what it has delegated.
// It is patient if there is no fallback.
func AskManager(patient bool) backend.AskManager {
	return func(ctx context.Context, unit string) (bool, error) {
		conn, err := connect(true, greeting(patient))
		if refusal, ok := errors.AsType[*backend.Unavailable](err); ok {
			return false, errors.New(refusal.Reason)
		}
		defer conn.Close()
		kind := unit[strings.LastIndexByte(unit, '.')+1:]
		property, err := conn.GetUnitTypePropertyContext(ctx, unit, strings.ToUpper(kind[:1])+kind[1:], "Delegate")
		return err == nil && property.Value.Value() == true, callError(err)
	}
}
