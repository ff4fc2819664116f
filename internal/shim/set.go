package shim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// The harnesses that have a set of their own.
const (
	Holmes     = "holmes"
	Gptme      = "gptme"
	ClaudeCode = "claude-code"
)

// A Set names some stand-ins in a directory.
type Set struct {
	Dir      string
	Harness  string // empty for every kind of stand-in
	Programs []string
}

// resolve checks s, makes its directory absolute, and returns its files' names.
func (s *Set) resolve() ([]string, error) {
	if s.Dir == "" {
		return nil, errors.New("no directory for the stand-ins; give one with --dir")
	}
	dir, err := filepath.Abs(s.Dir)
	if err != nil {
		return nil, err
	}
	if s.Dir = dir; strings.Contains(dir, ":") || strings.ContainsFunc(dir, unicode.IsControl) {
		return nil, fmt.Errorf("%.200q can't be put on PATH; choose a directory with no colon or control character in its path", dir)
	}
	var names []string
	switch s.Harness {
	case "":
		names = []string{"bash", prefixFile, envFile}
	case Holmes:
		if names = []string{envFile}; len(s.Programs) == 0 {
			names = append(names, "kubectl", "jq", "helm", "argocd")
		}
	case Gptme:
		names = []string{"bash"}
	case ClaudeCode:
		names = []string{prefixFile}
	default:
		return nil, fmt.Errorf("unknown harness %.64q; use %s, %s or %s", s.Harness, Holmes, Gptme, ClaudeCode)
	}
	for _, name := range s.Programs {
		switch {
		case name == binaryFile || name == prefixFile || name == envFile:
			return nil, fmt.Errorf("%s is one of memcap's own files; name only the programs to cap", name)
		case name == "" || len(name) > 255 || name[0] == '.' || name[0] == '-' ||
			strings.Contains(name, "/") || strings.ContainsFunc(name, unicode.IsControl):
			return nil, fmt.Errorf("%.64q is not a program's name; give it as it is looked up on PATH, such as kubectl", name)
		case !slices.Contains(names, name):
			names = append(names, name)
		}
	}
	return names, nil
}

// exports returns the shell lines that put the named stand-ins to use.
func exports(dir string, names []string) string {
	var text strings.Builder
	if slices.ContainsFunc(names, isProgram) {
		fmt.Fprintf(&text, "export PATH=%s:\"$PATH\"\n", quote(dir))
	}
	if slices.Contains(names, envFile) {
		value := bashEnv(dir)
		if earlier := os.Getenv("BASH_ENV"); earlier != "" && earlier != value && !isStandIn(earlier) {
			fmt.Fprintf(&text, "export MEMCAP_BASH_ENV=%s\n", quote(earlier))
		}
		fmt.Fprintf(&text, "export BASH_ENV=%s\n", quote(value))
	}
	if slices.Contains(names, prefixFile) {
		fmt.Fprintf(&text, "export CLAUDE_CODE_SHELL_PREFIX=%s\n", quote(filepath.Join(dir, prefixFile)))
	}
	return text.String()
}

func isProgram(name string) bool { return name != prefixFile && name != envFile }

// bashEnv is the value for BASH_ENV, which bash expands as if in double quotes.
func bashEnv(dir string) string {
	return strings.NewReplacer(`\`, `\\`, `$`, `\$`, "`", "\\`", `"`, `\"`).Replace(filepath.Join(dir, envFile))
}
