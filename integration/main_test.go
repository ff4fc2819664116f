//go:build linux

// Package integration tests the built program from outside, on real processes.
// See docs/testing.md.
package integration

import (
	"os"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
