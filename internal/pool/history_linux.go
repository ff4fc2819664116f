package pool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const (
	historyFile, olderFile = "history.jsonl", "history.old.jsonl"
	historyFormat          = 1
	// historyBytes is the size at which the file takes the older one's place.
	historyBytes = 2 << 20
)

// record appends one line in one write, so concurrent runs need no lock.
func (s store) record(r Record) error {
	r.Format = historyFormat
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	f, size, err := openPrivate(s.path(historyFile), os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	// A line that a kill or a full disk cut short must not spoil this one.
	if last := []byte{'\n'}; size > 0 {
		if _, _ = f.ReadAt(last, size-1); last[0] != '\n' {
			line = append([]byte{'\n'}, line...)
		}
	}
	_, err = f.Write(append(line, '\n'))
	if size >= historyBytes {
		err = cmp.Or(err, s.rotate(f))
	}
	return cmp.Or(err, f.Close())
}

// rotate renames f, unless another run is doing so or has done.
func (s store) rotate(f *os.File) error {
	if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil
	}
	mine, err := f.Stat()
	if err != nil {
		return err
	}
	if current, err := os.Stat(f.Name()); err != nil || !os.SameFile(mine, current) {
		return nil
	}
	return os.Rename(f.Name(), s.path(olderFile))
}

// History returns the records of the named pool and those inside it, or of all
// pools, oldest first. It skips lines that are damaged or of another format.
func History(name string) ([]Record, error) {
	s, defs, err := load()
	if err != nil {
		return nil, err
	}
	var records []Record
	for _, file := range []string{olderFile, historyFile} {
		data, err := readTail(s.path(file), 2*historyBytes)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range bytes.Lines(data) {
			var r Record
			if json.Unmarshal(line, &r) != nil || r.Format != historyFormat || !Within(r.Pool, name) {
				continue
			}
			for _, field := range []*string{&r.ID, &r.Pool, &r.Program, &r.Largest, &r.Verdict, &r.Cause, &r.Backend} {
				*field = printable(*field, maxProgram)
			}
			records = append(records, r)
		}
	}
	// A pool that has been removed still has its history.
	if len(records) == 0 && name != "" {
		_, err = defs.chain(name)
	}
	return records, err
}

func readTail(path string, most int64) ([]byte, error) {
	f, size, err := openPrivate(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.NewSectionReader(f, max(0, size-most), most))
}
