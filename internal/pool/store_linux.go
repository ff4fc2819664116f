package pool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/cgroupfs"
)

// DirVariable names a directory to hold the state in place of the usual one.
const DirVariable = "MEMCAP_STATE_DIR"

const underHome = "/.local/state/memcap"

// A store is a user's state directory.
type store struct {
	dir string
	// id is the same by whichever path the directory is reached, and empty if it
	// does not exist yet.
	id string
}

func findStore() (store, error) {
	s := store{dir: os.Getenv(DirVariable)}
	switch xdg, home := os.Getenv("XDG_STATE_HOME"), os.Getenv("HOME"); {
	case s.dir != "":
		if !filepath.IsAbs(s.dir) {
			return s, fmt.Errorf("%s is %q: give an absolute path", DirVariable, s.dir)
		}
	case filepath.IsAbs(xdg):
		s.dir = filepath.Join(xdg, "memcap")
	case filepath.IsAbs(home):
		s.dir = filepath.Join(home, underHome)
	default:
		// Root's services get no HOME.
		if home = accountHome(); !filepath.IsAbs(home) {
			return s, fmt.Errorf("user %d has no home directory to keep pools in: set %s", os.Geteuid(), DirVariable)
		}
		s.dir = filepath.Join(home, underHome)
	}
	return s, s.identify()
}

// accountHome reads /etc/passwd itself, as package os/user would link libc. For
// an account that is kept elsewhere it has to trust HOME.
func accountHome() string {
	passwd, _ := cgroupfs.Read("/etc", "passwd")
	uid := strconv.Itoa(os.Geteuid())
	for line := range strings.Lines(string(passwd)) {
		if f := strings.Split(line, ":"); len(f) == 7 && f[2] == uid {
			return f[5]
		}
	}
	return os.Getenv("HOME")
}

// usual reports whether this is the account's own store. Any other, such as a
// test's, keeps to its directory and leaves nothing outside when deleted.
func (s store) usual() bool {
	own := store{dir: accountHome() + underHome}
	return own.identify() == nil && own.id == s.id
}

// Home returns the state directory. With system set it is root's usual one, on
// a machine that systemd runs: its pools are slices that any unit may join.
func Home() (dir string, system bool) {
	s, err := findStore()
	if err != nil || s.id == "" {
		return s.dir, false
	}
	return s.dir, os.Geteuid() == 0 && s.usual() && unix.Access("/run/systemd/system", unix.F_OK) == nil
}

func (s *store) identify() error {
	var st unix.Stat_t
	switch err := unix.Stat(s.dir, &st); {
	case err == unix.ENOENT:
		return nil
	case err != nil:
		return fmt.Errorf("pool state in %q: %w; set %s to a directory of your own", s.dir, err, DirVariable)
	case int(st.Uid) != os.Geteuid():
		return fmt.Errorf("pool state in %q belongs to user %d, and pools are per user: set HOME or %s to a directory of your own", s.dir, st.Uid, DirVariable)
	case st.Mode&0o002 != 0:
		return fmt.Errorf("pool state in %q is open to other users: chmod 700 it, or set %s to a private directory", s.dir, DirVariable)
	}
	s.id = fmt.Sprintf("%d-%x-%x", st.Uid, st.Dev, st.Ino)
	return nil
}

func (s store) path(name string) string { return s.dir + "/" + name }

// lock creates the directory if need be, and excludes other writers of the
// definitions until the returned file is closed. Runs never take this lock.
func (s *store) lock() (*os.File, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w; set %s to a writable directory", err, DirVariable)
	}
	if err := s.identify(); err != nil {
		return nil, err
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return dir, nil
		}
		if err != unix.EWOULDBLOCK || time.Now().After(deadline) {
			_ = dir.Close()
			return nil, fmt.Errorf("lock %q: %w; is another \"memcap pool\" command stopped?", s.dir, err)
		}
	}
}

var errNotPrivate = errors.New("not a private file of this user's")

// openPrivate opens a regular file that no other user can have made or can use.
func openPrivate(path string, flags int) (f *os.File, size int64, err error) {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	var st unix.Stat_t
	err = unix.Fstat(fd, &st)
	if err == nil && (st.Mode&unix.S_IFMT != unix.S_IFREG || int(st.Uid) != os.Geteuid() || st.Mode&0o007 != 0) {
		err = errNotPrivate
	}
	if err == nil {
		// O_NONBLOCK was only against a FIFO, and would have os try its poller.
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags&unix.O_APPEND)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), st.Size, nil
}
