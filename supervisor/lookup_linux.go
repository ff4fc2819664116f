package supervisor

import (
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// lookPath finds a program as a shell would. exec.LookPath reads the caller's
// PATH, refuses relative entries, and can't tell 126 from 127.
func lookPath(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	list, ok := getenv(env, "PATH")
	if !ok {
		list = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	}
	failure := exec.ErrNotFound
	for entry := range strings.SplitSeq(list, ":") {
		if entry == "" {
			entry = "."
		}
		path := strings.TrimSuffix(entry, "/") + "/" + name
		fromHere := path
		if path[0] != '/' && dir != "" {
			fromHere = dir + "/" + path
		}
		var st unix.Stat_t
		if unix.Stat(fromHere, &st) != nil || st.Mode&unix.S_IFMT == unix.S_IFDIR {
			continue
		}
		if unix.Access(fromHere, unix.X_OK) == nil {
			return path, nil
		}
		failure = unix.EACCES
	}
	return "", newProgramError(name, failure)
}
