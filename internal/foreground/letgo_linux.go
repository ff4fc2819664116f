package foreground

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/gate"
)

// LetGo closes the pipes and sockets that this process inherited for its
// command, so that their other ends see them close when the command closes
// them. It keeps stderr, and stdout if asked. Files stay, since closing one
// drops the process's locks on it.
func LetGo(keepStdout bool) {
	for _, fd := range gate.Inherited() {
		if isPipe(fd) {
			_ = unix.Close(fd)
		}
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	for fd := range 2 {
		if isPipe(fd) && (fd == 0 || !keepStdout) {
			_ = unix.Dup3(null, fd, 0)
		}
	}
	_ = unix.Close(null)
}

// isPipe takes a socket for one too.
func isPipe(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && (st.Mode&unix.S_IFMT == unix.S_IFIFO || st.Mode&unix.S_IFMT == unix.S_IFSOCK)
}
