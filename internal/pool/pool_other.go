//go:build !linux

package pool

import (
	"context"
	"errors"
)

var errPlatform = errors.New("pools need Linux: leave out --pool on this system")

func Lookup(string) ([]Level, error)                            { return nil, errPlatform }
func Set(string, int64, func([]Level, []Run)) ([]string, error) { return nil, errPlatform }
func Remove(string, func(bool) error) error                     { return errPlatform }
func View(string) ([]Status, []Run, error)                      { return nil, nil, errPlatform }
func Cancel(context.Context, string) error                      { return errPlatform }
func History(string) ([]Record, error)                          { return nil, errPlatform }
