// Package config holds memcap's options and finds the value in force for each.
// Flags beat MEMCAP_ variables, which beat the user's file, which beats the
// system's. For the ceiling alone, other tools' settings come next.
package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/memcap/memcap/internal/spelling"
)

// Default is the source of a value that nobody set.
const Default = "default"

// Marker names the variable that lists the runs that a process is in, outermost
// first, with colons between.
const Marker = "MEMCAP_RUN"

const systemFile = "/etc/memcap/config.toml"

// Setting is a value for an option, and where it was given: a flag, a
// variable's name, PATH:LINE or [Default].
type Setting struct {
	Name, Value, Source string
}

// Values holds one value for each of [Options], in their order.
type Values []Value

// Get returns the named option's value.
func (vs Values) Get(name string) Value {
	return vs[slices.IndexFunc(vs, func(v Value) bool { return v.Name == name })]
}

// Load returns the values in force, given the flags, of which the last wins.
// Only a value that is in force is checked. With an error, the first found,
// the values that could be read are still there, so that the caller knows
// where to report it.
func Load(flags []Setting) (Values, error) {
	return load(flags, os.Getenv, systemFile)
}

func load(flags []Setting, getenv func(string) string, system string) (Values, error) {
	var first error
	note := func(err error) { first = cmp.Or(first, err) }

	// From the strongest down.
	given := slices.Clone(flags)
	slices.Reverse(given)
	for _, s := range flags {
		// A flag that a later one replaces was still typed for this run.
		_, err := Parse(s)
		note(err)
	}
	for i := range Options {
		name := Options[i].Variable()
		if value := getenv(name); strings.TrimSpace(value) != "" {
			given = append(given, Setting{Options[i].Name, value, name})
		}
	}
	paths, required := []string{userFile(getenv), system}, false
	if s, ok := find(given, "config"); ok && s.Value != "" {
		paths, required = []string{s.Value}, true
	}
	for _, path := range paths {
		more, err := readFile(path, required)
		given = append(given, more...)
		note(err)
	}
	if _, ok := find(given, "memory"); !ok {
		more, err := foreignCeiling(getenv)
		given = append(given, more...)
		note(err)
	}

	values := make(Values, len(Options))
	for i := range Options {
		o := &Options[i]
		values[i] = defaultValue(o)
		s, ok := find(given, o.Name)
		if !ok {
			continue
		}
		v, err := Parse(s)
		note(err)
		// A nested run inherits the variable but not the descriptor, whose number
		// may by now stand for some other file.
		stale := o.Kind == Descriptor && v.N > 2 && getenv(Marker) != "" && !slices.Contains(flags, s)
		if err == nil && !stale {
			values[i] = v
		}
	}
	if values.Get("memory").Source == Default && values.Get("pool").Value == "" {
		ceiling := defaultCeiling(runtime.GOARCH)
		values[0].N, values[0].Value = ceiling, exact(ceiling)
	}
	return values, first
}

func find(given []Setting, name string) (Setting, bool) {
	i := slices.IndexFunc(given, func(s Setting) bool { return s.Name == name })
	if i < 0 {
		return Setting{}, false
	}
	return given[i], true
}

func defaultValue(o *Option) Value {
	v := Value{Setting: Setting{o.Name, o.Default, Default}}
	if o.Default != "" {
		_ = v.parse(o) // a test holds every default to its grammar
	}
	return v
}

// defaultCeiling matches HolmesGPT's, whose tools need more room on arm64.
func defaultCeiling(arch string) int64 {
	if arch == "arm64" {
		return 1500 << 20
	}
	return 800 << 20
}

// userFile is empty if there is no home. The XDG specification has a relative
// path ignored, which also keeps a checkout from supplying settings.
func userFile(getenv func(string) string) string {
	if dir := getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "memcap", "config.toml")
	}
	return inHome(getenv, ".config/memcap/config.toml")
}

func inHome(getenv func(string) string, path string) string {
	if home := cmp.Or(getenv("HOME"), getenv("USERPROFILE")); filepath.IsAbs(home) {
		return filepath.Join(home, path)
	}
	return ""
}

// Misspelt returns a warning for each variable in environ that looks like a
// slip for one of ours. Other MEMCAP_ names are left to scripts.
func Misspelt(environ []string) []string {
	var warnings []string
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if len(name) < 7 || len(name) > 64 || !strings.EqualFold(name[:7], "MEMCAP_") {
			continue
		}
		upper, meant := strings.ToUpper(name), ""
		for i := range Options {
			known := Options[i].Variable()
			if name == known {
				meant = ""
				break
			}
			if spelling.Distance(upper, known) <= 1 || upper == known+"_LIMIT" || upper == known+"_MAX" {
				meant = known
			}
		}
		if meant != "" {
			warnings = append(warnings, printable(name)+" is not a setting and has no effect; did you mean "+meant+"?")
		}
	}
	return warnings
}
