package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcap/memcap/internal/spelling"
)

// readFile returns the settings in one of our files. With an error it returns
// those that came before it.
func readFile(path string, required bool) ([]Setting, error) {
	text, err := readText(path, required)
	if err != nil || len(text) == 0 {
		return nil, err
	}
	return parseFile(path, text)
}

func parseFile(path string, text []byte) ([]Setting, error) {
	var list []Setting
	err := eachEntry(path, text, func(e entry) error {
		o := optionForKey(e.key[len(e.key)-1])
		switch {
		case len(e.key) > 1:
			return fmt.Errorf("%s: %.64q is inside the table %.64q; put settings at the top of the file, with no table", e.source(), e.key[len(e.key)-1], e.key[0])
		case o == nil:
			keys := slices.DeleteFunc(names(), func(name string) bool { return name == "config" })
			nearest, _ := spelling.Nearest(strings.ReplaceAll(e.key[0], "_", "-"), keys)
			return fmt.Errorf("%s: unknown key %.64q; did you mean %s?", e.source(), e.key[0], nearest)
		case o.Name == "config":
			return fmt.Errorf("%s: one file can't name another; use --config or %s", e.source(), o.Variable())
		case !e.scalar:
			return fmt.Errorf("%s: %s takes one value; write it as %s = \"VALUE\"", e.source(), o.Name, o.Name)
		}
		earlier, repeated := find(list, o.Name)
		if !repeated {
			list = append(list, Setting{o.Name, e.value, e.source()})
		} else if earlier.Value != e.value {
			return fmt.Errorf("%s: %s was already set at %s; remove one of the two", e.source(), o.Name, earlier.Source)
		}
		return nil
	})
	return list, err
}

// optionForKey takes kill-after, kill_after, KillAfter and KILL_AFTER alike.
func optionForKey(key string) *Option {
	bare := func(s string) string {
		return strings.Map(func(r rune) rune {
			if r == '-' || r == '_' || r == ' ' {
				return -1
			}
			return r
		}, s)
	}
	key = bare(key)
	for i := range Options {
		if strings.EqualFold(key, bare(Options[i].Name)) {
			return &Options[i]
		}
	}
	return nil
}
