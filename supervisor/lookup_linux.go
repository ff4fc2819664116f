package supervisor

import (
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// marker names the variable that lists the runs that a process is in,
// outermost first, with colons between.
const marker = "MEMCAP_RUN"

// getenv finds a variable's last value, which is the one that a Go program that
// appends to its environment means.
func getenv(env []string, name string) (string, bool) {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name); ok && strings.HasPrefix(value, "=") {
			return value[1:], true
		}
	}
	return "", false
}

// markedEnv adds the marker, and keeps only the last value of each variable.
func markedEnv(env, runs []string) []string {
	env = append(slices.Clip(env), marker+"="+strings.Join(runs, ":"))
	kept, seen := make([]string, 0, len(env)), make(map[string]bool, len(env))
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			kept, seen[name] = append(kept, entry), true
		}
	}
	slices.Reverse(kept)
	return kept
}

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
