package supervisor

import (
	"slices"
	"strings"

	"github.com/memcap/memcap/internal/config"
)

const marker = config.Marker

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
