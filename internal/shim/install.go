package shim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// The record lists, a line each, what Install made besides stand-ins, which
// carry their own mark: copies of the binary, and the directory itself.
const (
	recordHeader  = "memcap shim 1\n"
	madeDirectory = "directory"
)

func binaryLine(data []byte) string {
	return fmt.Sprintf("binary %d %08x", len(data), crc32.ChecksumIEEE(data))
}

// Installed is what Install did.
type Installed struct {
	Exports  string   // shell lines
	Proved   []string // the stand-ins that were seen to intercept
	Warnings []string
}

// Install writes the stand-ins and a copy of binary. If any file in their way
// is not ours, it writes nothing.
func Install(ctx context.Context, s Set, binary string) (*Installed, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("stand-ins need Linux, as no limit is enforced here; leave the harness as it is")
	}
	names, err := s.resolve()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if path := filepath.Join(s.Dir, name); exists(path) && !isStandIn(path) {
			return nil, inTheWay(path)
		}
	}
	if err := installBinary(s.Dir, binary); err != nil {
		return nil, err
	}
	for _, name := range names {
		mode := fs.FileMode(0o755)
		if name == envFile {
			mode = 0o644
		}
		shell, _ := shellFor(name)
		if err := replace(filepath.Join(s.Dir, name), render(name, shell, s.Harness == Holmes), mode); err != nil {
			return nil, err
		}
	}

	done := &Installed{Exports: exports(s.Dir, names)}
	for _, name := range names {
		shell, found := shellFor(name)
		if !found {
			done.Warnings = append(done.Warnings, fmt.Sprintf("%s is not proved: it needs %s where it is used, and there is none here", name, shell))
			continue
		}
		if err := prove(ctx, s.Dir, name, shell); err != nil {
			return nil, err
		}
		done.Proved = append(done.Proved, name)
		if isProgram(name) && findReal(name) == "" {
			done.Warnings = append(done.Warnings, name+" is not on PATH here; wherever it is missing, its stand-in exits 127")
		}
	}
	return done, nil
}

func installBinary(dir, source string) error {
	data, err := os.ReadFile(source)
	if err != nil {
		return fmt.Errorf("can't copy the memcap binary: %w", err)
	}
	record, err := readRecord(dir)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, binaryFile)
	if exists(path) {
		switch old, _ := os.ReadFile(path); {
		case bytes.Equal(old, data): // if the user put it there, it stays theirs
			return nil
		case !slices.Contains(record, binaryLine(old)):
			return inTheWay(path)
		}
	}
	if !exists(dir) {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return cantWrite(dir, err)
		}
		record = append(record, madeDirectory)
	}
	// The old copy stays listed, in case the new one never takes its place.
	if line := binaryLine(data); !slices.Contains(record, line) {
		record = append(record, line)
	}
	if err := replace(filepath.Join(dir, recordFile), []byte(recordHeader+strings.Join(record, "\n")+"\n"), 0o644); err != nil {
		return err
	}
	return replace(path, data, 0o755)
}

// Remove deletes the stand-ins that s names, or all if it names no harness and
// no program, and with the last of them whatever else Install made. It returns
// the names of what it deleted.
func Remove(s Set) ([]string, error) {
	names, err := s.resolve()
	if err != nil {
		return nil, err
	}
	if s.Harness == "" {
		names = s.Programs
	}
	record, err := readRecord(s.Dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, cantWrite(s.Dir, err)
	}
	var doomed []string
	last := true
	for _, entry := range entries {
		switch {
		case !isStandIn(filepath.Join(s.Dir, entry.Name())):
		case len(names) == 0 || slices.Contains(names, entry.Name()):
			doomed = append(doomed, entry.Name())
		default:
			last = false
		}
	}
	if last && record != nil {
		if data, err := os.ReadFile(filepath.Join(s.Dir, binaryFile)); err == nil && slices.Contains(record, binaryLine(data)) {
			doomed = append(doomed, binaryFile)
		}
		doomed = append(doomed, recordFile)
	}
	for i, name := range doomed {
		if err := os.Remove(filepath.Join(s.Dir, name)); err != nil {
			return doomed[:i], cantWrite(s.Dir, err)
		}
	}
	if last && slices.Contains(record, madeDirectory) {
		_ = os.Remove(s.Dir) // it stays if the user has put anything in it
	}
	return doomed, nil
}

func readRecord(dir string) ([]string, error) {
	path := filepath.Join(dir, recordFile)
	if !exists(path) {
		return nil, nil
	}
	lines, ok := strings.CutPrefix(head(path, 1<<20), recordHeader)
	if !ok {
		return nil, inTheWay(path)
	}
	return strings.Split(strings.TrimSpace(lines), "\n"), nil
}

// isStandIn is false for a link, even to a stand-in: we make none.
func isStandIn(path string) bool {
	_, rest, _ := strings.Cut(head(path, 512), "\n")
	return strings.HasPrefix(rest, mark+"\n")
}

// head returns the start of a regular file, and nothing for anything else.
func head(path string, limit int64) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	data, _ := io.ReadAll(io.LimitReader(f, limit))
	return string(data)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// replace swaps the file whole, as running commands may be reading the old one.
func replace(path string, data []byte, mode fs.FileMode) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".memcap-new-")
	if err != nil {
		return cantWrite(filepath.Dir(path), err)
	}
	_, err = f.Write(data)
	if err = cmp.Or(err, f.Chmod(mode), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return cantWrite(filepath.Dir(path), err)
	}
	return nil
}

func inTheWay(path string) error {
	return fmt.Errorf("%s was not made by memcap shim, so nothing was changed; move it away, or choose another --dir", path)
}

func cantWrite(dir string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("can't change %s: %w; --dir must be a directory that this user can write to", dir, err)
}
