package pool

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/memcap/memcap/internal/cgroupfs"

	"github.com/memcap/memcap/internal/size"
)

const (
	definitionsFile   = "pools"
	definitionsMagic  = "memcap pools "
	definitionsFormat = "1"

	// maxBytes keeps the sum of a full ledger far from overflow.
	maxBytes = 1 << 50
)

type definition struct {
	Level
	node node
}

// definitions are sorted as a tree, each pool straight before those inside it.
type definitions []definition

func (s store) definitions() (definitions, error) {
	data, err := cgroupfs.Read(s.dir, definitionsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defs, err := parseDefinitions(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.path(definitionsFile), err)
	}
	return defs, nil
}

func parseDefinitions(text string) (definitions, error) {
	const fix = "mend it, or delete the file and set the pools again"
	head, body, _ := strings.Cut(text, "\n")
	format, ok := strings.CutPrefix(strings.TrimSpace(head), definitionsMagic)
	if !ok {
		return nil, fmt.Errorf("line 1 is damaged: %s", fix)
	}
	if format != definitionsFormat {
		return nil, fmt.Errorf("format %.8q is not known to this memcap: use the release that wrote it", format)
	}
	var defs definitions
	var used [nodes]bool
	number := 1
	for line := range strings.Lines(body) {
		number++
		f := strings.Fields(line)
		if len(f) == 0 {
			continue
		}
		d, ok := parseDefinition(f)
		if !ok || used[d.node] || !defs.insert(d) {
			return nil, fmt.Errorf("line %d is damaged: %s", number, fix)
		}
		used[d.node] = true
	}
	return defs, nil
}

func parseDefinition(f []string) (definition, bool) {
	if len(f) != 3 || CheckName(f[0]) != nil {
		return definition{}, false
	}
	limit, _ := strconv.ParseInt(f[1], 10, 64)
	row, _ := strconv.Atoi(f[2])
	return definition{Level{f[0], limit}, node(row)}, size.Min <= limit && limit <= maxBytes && 1 <= row && row <= maxPools
}

func (defs definitions) search(name string) (int, bool) {
	return slices.BinarySearchFunc(defs, name, func(d definition, name string) int {
		for i := range min(len(d.Name), len(name)) {
			switch x, y := d.Name[i], name[i]; {
			case x == y:
			case x == '/':
				return -1
			case y == '/':
				return 1
			default:
				return cmp.Compare(x, y)
			}
		}
		return cmp.Compare(len(d.Name), len(name))
	})
}

// insert reports false if the pool exists, or its parent does not.
func (defs *definitions) insert(d definition) bool {
	if parent := parentOf(d.Name); parent != "" {
		if _, ok := defs.search(parent); !ok {
			return false
		}
	}
	i, exists := defs.search(d.Name)
	if !exists {
		*defs = slices.Insert(*defs, i, d)
	}
	return !exists
}

// chain returns the named pool and those around it, outermost first.
func (defs definitions) chain(name string) (definitions, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	var chain definitions
	for at := name; at != ""; at = parentOf(at) {
		i, ok := defs.search(at)
		if !ok {
			return nil, defs.unknown(name)
		}
		chain = append(chain, defs[i])
	}
	slices.Reverse(chain)
	return chain, nil
}

func (defs definitions) unknown(name string) error {
	const most = 20
	known := "none is defined"
	if len(defs) > 0 {
		var names []string
		for _, d := range defs[:min(most, len(defs))] {
			names = append(names, d.Name)
		}
		if known = "known pools: " + strings.Join(names, ", "); len(defs) > most {
			known += fmt.Sprintf(" and %d more", len(defs)-most)
		}
	}
	return fmt.Errorf("unknown pool %q (%s); create it with: memcap pool set %s --memory SIZE", name, known, name)
}

func (defs definitions) levels() []Level {
	levels := make([]Level, len(defs))
	for i, d := range defs {
		levels[i] = d.Level
	}
	return levels
}

// save replaces the file in one step. The caller holds the lock, on dir.
func (s store) save(dir *os.File, defs definitions) error {
	text := bytes.NewBufferString(definitionsMagic + definitionsFormat + "\n")
	for _, d := range defs {
		fmt.Fprintf(text, "%s %d %d\n", d.Name, d.Limit, d.node)
	}
	draft := s.path(definitionsFile + ".new")
	_ = os.Remove(draft)
	f, _, err := openPrivate(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err == nil {
		_, err = f.Write(text.Bytes())
		err = cmp.Or(err, f.Sync(), f.Close())
	}
	if err == nil {
		err = os.Rename(draft, s.path(definitionsFile))
	}
	if err != nil {
		_ = os.Remove(draft)
		return fmt.Errorf("the pools are unchanged: %w", err)
	}
	// Some file systems can't sync a directory, and the change is made by now.
	_ = dir.Sync()
	return nil
}

// Lookup returns the named pool and those around it, outermost first.
func Lookup(name string) ([]Level, error) {
	_, chain, err := findChain(name)
	return chain.levels(), err
}

func findChain(name string) (store, definitions, error) {
	s, defs, err := load()
	if err != nil {
		return s, nil, err
	}
	chain, err := defs.chain(name)
	return s, chain, err
}

func load() (store, definitions, error) {
	s, err := findStore()
	if err != nil || s.id == "" {
		return s, nil, err
	}
	defs, err := s.definitions()
	return s, defs, err
}
