package pool

import (
	"fmt"
	"os"
	"path"
	"strings"
	"unicode"
)

const (
	// maxName keeps a slice's name within systemd's 255 bytes, where a dash
	// takes four.
	maxName  = 60
	maxDepth = 6
	maxPools = 1000

	maxProgram = 64

	cgroupPrefix = "memcap.pool."
	slicePrefix  = "memcap-"
	sliceSuffix  = ".slice"
)

// RootSlice holds the slices of all pools, as their names imply.
const RootSlice = "memcap" + sliceSuffix

// CheckName accepts only names that mean the same in a file, a cgroup path, a
// unit's name and a metric's label.
func CheckName(name string) error {
	if len(name) > maxName {
		return fmt.Errorf("pool name %.20q... is too long: use at most %d characters", name, maxName)
	}
	if strings.Count(name, "/") >= maxDepth {
		return fmt.Errorf("pool name %q is nested too deep: use at most %d levels", name, maxDepth)
	}
	for part := range strings.SplitSeq(name, "/") {
		if !validPart(part) {
			return fmt.Errorf("bad pool name %q: use letters, digits, '.', '_' and '-', start with a letter or digit, and nest with '/', as in agents/alice", name)
		}
	}
	return nil
}

func validPart(part string) bool {
	for i, c := range []byte(part) {
		alnum := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !alnum && (i == 0 || c != '.' && c != '_' && c != '-') {
			return false
		}
	}
	return part != ""
}

// Within reports whether name is the pool root or one inside it. Every pool is
// within "".
func Within(name, root string) bool {
	return root == "" || name == root || strings.HasPrefix(name, root+"/")
}

// parentOf returns "" for an outermost pool.
func parentOf(name string) string {
	return name[:max(0, strings.LastIndexByte(name, '/'))]
}

// CgroupName names a pool's directory inside its parent's. The prefix keeps it
// apart from the kernel's files and from the cgroups of runs.
func CgroupName(name string) string { return cgroupPrefix + path.Base(name) }

// SliceName names a pool's slice. To systemd a dash means nesting, so a pool's
// own dashes are escaped.
func SliceName(name string) string {
	return slicePrefix + strings.ReplaceAll(strings.ReplaceAll(name, "-", `\x2d`), "/", "-") + sliceSuffix
}

// SlicePath is the cgroup of a pool's slice, from its manager's own.
func SlicePath(name string) string {
	if name == "" {
		return RootSlice
	}
	return SlicePath(parentOf(name)) + "/" + SliceName(name)
}

// Place is a cgroup, a slice's or memcap's own, that holds a pool's limit.
type Place struct{ Name, Dir string }

// Places returns the pools' cgroups at and above dir, outermost first. They may
// be another user's, as when an agent's unit is in a pool of root's.
func Places(dir string) []Place {
	var places []Place
	name, end := "", -1
	for part := range strings.SplitSeq(dir, "/") {
		end += 1 + len(part)
		switch {
		case strings.HasPrefix(part, cgroupPrefix):
			name = path.Join(name, part[len(cgroupPrefix):])
		case strings.HasPrefix(part, slicePrefix) && strings.HasSuffix(part, sliceSuffix):
			part = part[len(slicePrefix) : len(part)-len(sliceSuffix)]
			name = strings.ReplaceAll(strings.ReplaceAll(part, "-", "/"), `\x2d`, "-")
		default:
			name = ""
		}
		if name != "" && CheckName(name) == nil {
			places = append(places, Place{name, dir[:end]})
		}
	}
	return places
}

// programName reduces a command's first word to what is safe to store and show.
// A word with spaces that names no file may be a whole command line.
func programName(word string) string {
	if fields := strings.Fields(word); len(fields) > 1 {
		if _, err := os.Stat(word); err != nil {
			word, _, _ = strings.Cut(fields[0], "=")
		}
	}
	return printable(path.Base(word), maxProgram)
}

// printable replaces all that a terminal would not show as text, and cuts the
// rest to at most limit bytes.
func printable(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if r == unicode.ReplacementChar || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, s)
	return strings.ToValidUTF8(s[:min(len(s), limit)], "")
}
