package early

import (
	"os"

	"github.com/memcap/memcap/internal/spawn"
)

func init() {
	// By that name it is one of memcap's own helpers.
	if len(os.Args) < 3 || os.Args[0] == "/proc/self/exe" {
		return
	}
	if word := os.Args[1]; word == "run" || word == "shell" || word != "" && word[0] == '-' {
		spawn.Ahead()
	}
}
