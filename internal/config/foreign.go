package config

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/memcap/memcap/internal/size"
)

const (
	holmesVariable = "TOOL_MEMORY_LIMIT_MB"
	gptmeKey       = "SHELL_MEMORY_LIMIT"
	gptmeFile      = ".config/gptme/config.toml"
	claudeVariable = "CLAUDE_CODE_TOOL_MEMORY_LIMIT"
)

// foreignCeiling returns the first ceiling that is set for another tool, if
// any, in our grammar. As in gptme, an empty value falls through.
func foreignCeiling(getenv func(string) string) ([]Setting, error) {
	ceiling := func(value, source string) ([]Setting, error) {
		return []Setting{{"memory", value, source}}, nil
	}
	if value := strings.TrimSpace(getenv(holmesVariable)); value != "" {
		n, err := strconv.ParseInt(strings.ReplaceAll(value, "_", ""), 10, 64)
		if err != nil || n < size.Min>>20 {
			example := int64(800)
			if meant, err := size.Parse(value, nil); err == nil {
				example = meant >> 20
			}
			return nil, fmt.Errorf("%s: %.64q is not a whole number of MiB from 4 up; write one such as %d", holmesVariable, value, example)
		}
		return ceiling(strconv.FormatInt(n, 10)+"M", holmesVariable)
	}
	for _, name := range []string{"GPTME_" + gptmeKey, gptmeKey} {
		if value := strings.TrimSpace(getenv(name)); value != "" {
			return foreignSize(value, name)
		}
	}
	if found, err := gptmeCeiling(inHome(getenv, gptmeFile)); found != nil || err != nil {
		return found, err
	}
	switch value := strings.TrimSpace(getenv(claudeVariable)); {
	case value == "":
		return nil, nil
	case slices.Contains([]string{"0", "off", "false", "no", "none"}, strings.ToLower(value)):
		return ceiling("off", claudeVariable)
	default:
		return foreignSize(value, claudeVariable)
	}
}

// foreignSize reads bytes, or a number with K, M, G or T. Our own "off" and
// percentages mean nothing to the tool that owns the setting.
func foreignSize(value, source string) ([]Setting, error) {
	n, err := size.Parse(value, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", source, strings.Replace(err.Error(), "512M, 1.5G or 25%", "512M or 2G", 1))
	}
	return []Setting{{"memory", exact(n), source}}, nil
}

// gptmeCeiling looks under [env] in gptme's file. What else is in that file,
// well formed or not, is gptme's business.
func gptmeCeiling(path string) ([]Setting, error) {
	text, err := readText(path, false)
	if err != nil || !mentions(text, gptmeKey) {
		return nil, err
	}
	var found []Setting
	var bad error
	err = eachEntry(path, text, func(e entry) error {
		if len(e.key) != 2 || !strings.EqualFold(e.key[0], "env") || !strings.EqualFold(strings.ReplaceAll(e.key[1], "-", "_"), gptmeKey) {
			return nil
		}
		if e.scalar && strings.TrimSpace(e.value) == "" {
			return nil
		}
		earlier := found
		if found, bad = foreignSize(e.value, e.source()); bad == nil && earlier != nil && earlier[0].Value != found[0].Value {
			found, bad = nil, fmt.Errorf("%s: %s was already set at %s; remove one of the two", e.source(), gptmeKey, earlier[0].Source)
		}
		return bad
	})
	if found != nil {
		return found, nil
	}
	return nil, err
}

// mentions reports whether key occurs in text outside a comment line.
func mentions(text []byte, key string) bool {
	for line := range bytes.Lines(bytes.ReplaceAll(bytes.ToUpper(text), []byte("-"), []byte("_"))) {
		if line[0] != '#' && bytes.Contains(line, []byte(key)) {
			return true
		}
	}
	return false
}
