// Package shim puts memcap between a harness and its commands without a change
// to the harness: it writes the stand-ins, proves that they intercept, and says
// how a call that reaches one is to be run.
//
// Stand-ins are scripts because they also run where a Go program can't start,
// under a low RLIMIT_AS. They are bash scripts where they can be, because dash
// drops exported functions from the environment and can't set a program's
// argv[0]. The parts named *.sh must run in dash and BusyBox too.
package shim

import (
	"embed"
	"fmt"
	"runtime"
	"strings"
)

// mark is the second line of every stand-in. It is how later versions, and the
// stand-ins themselves, tell one from a real program, so it can never change.
const mark = "# A stand-in from memcap shim install, which overwrites any edit."

// The files that are not named after a program.
const (
	binaryFile = "memcap"
	recordFile = ".memcap-shim"
	prefixFile = "shell-prefix"
	envFile    = "bash-env"
)

//go:embed script
var scripts embed.FS

// minSpace is the RLIMIT_AS, in KiB, under which the stand-ins step aside. On
// amd64 memcap mostly starts at 800M, but what the runtime reserves grows with
// the room it finds, and at 1200M it never does. The figure for other machines
// is a margin, not a measurement.
func minSpace() int {
	if runtime.GOARCH == "amd64" {
		return 1500 << 10
	}
	return 2 << 20
}

// render returns the text of the named stand-in, for the shell at the given
// path. text/template would do, but it costs every run of memcap start-up time.
func render(name, shell string, hintFirst bool) []byte {
	part := func(file string) string {
		text, _ := scripts.ReadFile("script/" + file) // embedded
		return string(text)
	}
	main, flags := "program.bash", ""
	if !isProgram(name) {
		main = name + ".bash"
	} else if shell == plainShell {
		main = "program.sh"
	}
	if hintFirst {
		flags = "--hint-first "
	}
	text := strings.NewReplacer(
		"@COMMON@", part("common.sh"), "@LAUNCH@", part("launch.sh"), "@READ@", part("read.bash"), "@EXEC@", part("exec.bash"),
	).Replace(part(main))
	return []byte(strings.NewReplacer(
		"@BASH@", shell, "@MARK@", mark, "@NAME@", quote(name), "@FLAGS@", flags, "@MIN_SPACE@", fmt.Sprint(minSpace()),
	).Replace(text))
}

// quote returns a shell word that stands for exactly s.
func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
