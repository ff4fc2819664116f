package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// version is set by the linker in a release.
var version string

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
