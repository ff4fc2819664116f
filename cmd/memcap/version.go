package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// The linker sets these in a release.
var version, releaseDate string

func init() {
	register(&command{
		name: "version", rank: 99,
		summary:  "print the version; --version does too",
		examples: []example{{"Print the version", "memcap --version"}},
		run: func(*invocation) error {
			return show(fmt.Sprintf("memcap %s (%s %s/%s)\n", versionText(), runtime.Version(), runtime.GOOS, runtime.GOARCH))
		},
	})
}

func versionText() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}
