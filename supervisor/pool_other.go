//go:build !linux

package supervisor

import (
	"context"

	"github.com/memcap/memcap/internal/pool"
)

func applyPool(context.Context, []pool.Level, []pool.Run) []string { return nil }
func releasePool(string, bool) error                               { return nil }
func sliceIsPermanent(string) bool                                 { return false }

func poolUnits() func(string) []PoolUnit { return func(string) []PoolUnit { return nil } }
