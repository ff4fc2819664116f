package shim

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/memcap/memcap/internal/config"
)

// A Call is a command that has reached a stand-in.
type Call struct {
	Args []string
	// Exempt is set if it is to run as it is, whatever the settings.
	Exempt bool
	// Session is set for a shell that will run many commands.
	Session bool
	// Holmes is set for a line that HolmesGPT made.
	Holmes bool

	// If a harness put a ulimit -v of space bytes in front of the shell line at
	// Args[line], bare is the line without it.
	line  int
	space int64
	bare  string
}

// Inspect reads the command line of the program at path.
func Inspect(path string, args []string) Call {
	c := Call{Args: args}
	if filepath.Base(path) != "bash" {
		return c
	}
	var letters string
	i := 1
	for ; i < len(args) && (strings.HasPrefix(args[i], "-") || strings.HasPrefix(args[i], "+")); i++ {
		arg := args[i]
		if arg == "--" || arg == "-" {
			i++
			break
		}
		switch {
		case arg == "--version" || arg == "--help":
			c.Exempt = true
		case arg == "--rcfile" || arg == "--init-file":
			i++
		case !strings.HasPrefix(arg, "--"):
			i += strings.Count(arg, "o") + strings.Count(arg, "O") // each takes a name
			if letters += arg[1:]; arg[0] == '+' && strings.Contains(arg, "n") {
				letters = strings.ReplaceAll(letters, "n", "")
			}
		}
	}
	has := func(letter string) bool { return strings.Contains(letters, letter) }
	switch {
	case c.Exempt || has("n") && !has("i"): // an interactive bash ignores -n
		c.Exempt = true
	case has("c") && i < len(args):
		c.readLine(i)
	case has("s") || i >= len(args):
		c.Session = true
	default:
		c.Exempt = isLaunched(args[i])
	}
	return c
}

// isLaunched reports whether a script looks to have been run as a program, and
// to have reached bash through "#!/usr/bin/env bash". Version managers start
// the agent itself that way, and it must stay outside the ceiling.
func isLaunched(script string) bool {
	if !strings.Contains(script, "/") {
		return false
	}
	path, _ := filepath.EvalSymlinks(script)
	info, err := os.Stat(path)
	if err != nil || info.Mode()&0o111 == 0 {
		return false
	}
	line, _, _ := strings.Cut(head(path, 128), "\n")
	words := strings.Fields(strings.TrimPrefix(line, "#!"))
	return strings.HasPrefix(line, "#!") && len(words) == 2 && filepath.Base(words[0]) == "env" && words[1] == "bash"
}

// readLine looks for the limit that HolmesGPT or gptme puts in front of a line.
func (c *Call) readLine(i int) {
	line := c.Args[i]
	rest, ok := strings.CutPrefix(line, "ulimit -v ")
	if !ok {
		rest, ok = strings.CutPrefix(line, "ulimit -H -v ")
	}
	number, _, _ := strings.Cut(rest, " ")
	kib, err := strconv.ParseUint(number, 10, 52)
	if !ok || err != nil {
		return
	}
	set := "ulimit -v " + number
	gptme := "ulimit -H -v " + number + " 2>/dev/null; " + set
	// gptme first tries whether the limit can be set at all.
	c.Exempt = line == gptme
	for _, prefix := range []string{set + " || true; ", set + " 2>/dev/null || true; ", gptme + " && "} {
		if bare, ok := strings.CutPrefix(line, prefix); ok {
			c.line, c.space, c.bare = i, int64(kib)<<10, bare
			c.Holmes = strings.HasPrefix(prefix, set)
			c.Session = !c.Holmes && strings.HasPrefix(bare, "BASH_ENV='' exec bash")
		}
	}
}

// Under returns the command line to run with these settings. A harness's own
// ulimit is taken off if the ceiling is at least as tight, since it would stop
// Go and Node from starting on any backend, and on rlimit could not be set.
func (c Call) Under(values config.Values) []string {
	ceiling, backend := values.Get("memory").N, values.Get("backend").Value
	unenforced := backend == "none" || backend == "auto" && values.Get("fallback").Value == "none"
	if ceiling == 0 || ceiling > c.space || unenforced {
		return c.Args
	}
	args := slices.Clone(c.Args)
	// The space keeps a line that begins with a dash from becoming an option.
	args[c.line] = " " + c.bare
	return args
}

// Wanted reports whether any limit is set, without which stand-ins do nothing.
func Wanted(values config.Values) bool {
	memory := values.Get("memory")
	// Claude Code's way to turn its limit off is no request to be measured.
	asked := memory.Source != config.Default && (memory.N > 0 || memory.Source != "CLAUDE_CODE_TOOL_MEMORY_LIMIT")
	return asked || values.Get("pool").Value != "" || values.Get("address-space").Value != ""
}
