//go:build !linux

package pool

import (
	"context"
	"errors"
	"os"
)

var errPlatform = errors.New("pools need Linux: leave out --pool on this system")

// A Ticket is never issued on this system.
type Ticket struct{}

func Admit(context.Context, Request) (*Ticket, error) { return nil, errPlatform }
func Lookup(string) ([]Level, error)                  { return nil, errPlatform }

func (*Ticket) Chain() []Level              { return nil }
func (*Ticket) Handle() (*os.File, int)     { return nil, 0 }
func (*Ticket) Started(int, string, string) {}
func (*Ticket) Finish(Outcome) error        { return nil }

func Set(string, int64, func([]Level, []Run)) ([]string, error) { return nil, errPlatform }
func Remove(string, func(bool) error) error                     { return errPlatform }
func View(string) ([]Status, []Run, error)                      { return nil, nil, errPlatform }
func Cancel(context.Context, string) error                      { return errPlatform }
func History(string) ([]Record, error)                          { return nil, errPlatform }
