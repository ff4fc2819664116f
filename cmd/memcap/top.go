package main

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/memcap/memcap/internal/size"
	"github.com/memcap/memcap/internal/timespan"
	"github.com/memcap/memcap/supervisor"
)

func init() {
	register(&command{
		name: "top", rank: 51, operands: 1, run: top,
		usage:   []string{"[--interval DURATION] [POOL]"},
		summary: "watch your pools and their runs, live",
		about: "In a pool's bar, # is memory in use and = is reserved beyond that. The largest runs come first. " +
			"Press q or Ctrl-C to leave. If the output is no terminal, one picture is printed.",
		flags:    []flag{{name: "interval", arg: "DURATION", help: "the time between pictures (default 1s)"}, poolFlag},
		examples: []example{{"Watch all pools", "memcap top"}},
	})
}

func top(in *invocation) error {
	interval := time.Second
	if value, given := in.lookup("interval"); given {
		var err error
		if interval, err = timespan.Parse(value); err != nil {
			return fmt.Errorf("--interval: %w", err)
		}
		if interval < 100*time.Millisecond {
			return fmt.Errorf("--interval: %.64q is too short; give 100ms or more", value)
		}
	}
	pools, runs, err := viewPools(in)
	if err != nil {
		return err
	}
	stdout := int(os.Stdout.Fd())
	if !term.IsTerminal(stdout) || os.Getenv("TERM") == "dumb" {
		return show(strings.Join(topLines(pools, runs, 80), "\n") + "\n")
	}

	quit, restore := takeScreen()
	defer restore()
	for tick := time.Tick(interval); err == nil; pools, runs, err = viewPools(in) {
		width, height, _ := term.GetSize(stdout)
		width, height = cmp.Or(width, 80), cmp.Or(height, 24)
		if err := show(topFrame(topLines(pools, runs, width), width, height)); err != nil {
			return err
		}
		select {
		case <-quit:
			return nil
		case <-tick:
		}
	}
	return err
}

// takeScreen switches to the alternate screen and reads single keys. Quit gets
// a value on q, Ctrl-C, Ctrl-D or a signal to end.
func takeScreen() (quit <-chan os.Signal, restore func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	stdin := int(os.Stdin.Fd())
	saved, err := term.MakeRaw(stdin)
	if err == nil {
		go func() {
			for key := []byte{0}; !strings.Contains("qQ\x03\x04", string(key)); {
				if _, err := os.Stdin.Read(key); err != nil {
					break
				}
			}
			signals <- os.Interrupt
		}()
	}
	_ = show("\x1b[?1049h\x1b[?25l")
	return signals, func() {
		_ = show("\x1b[?25h\x1b[?1049l")
		if saved != nil {
			_ = term.Restore(stdin, saved)
		}
	}
}

// topFrame draws over the last picture, since clearing first would flicker.
func topFrame(lines []string, width, height int) string {
	if len(lines) > height {
		lines = append(lines[:height-1], fmt.Sprintf("and %d more lines", len(lines)-height+1))
	}
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s\x1b[K", width-1, line)
	}
	return "\x1b[H" + strings.Join(lines, "\r\n") + "\x1b[J"
}

func topLines(pools []supervisor.Pool, runs []supervisor.PoolRun, width int) []string {
	if len(pools) == 0 {
		return []string{"There are no pools. Create one with: memcap pool set NAME --memory SIZE"}
	}
	draw := func(cells int) []string {
		t := newTable("POOL", "", ">USE", ">LIMIT", ">RUNNING", ">WAITING")
		for _, p := range pools {
			t.add(p.Name, poolBar(p, cells), useCell(&p.Use), size.Format(p.Limit), fmt.Sprint(p.Running+p.Background), fmt.Sprint(p.Waiting))
		}
		return t.lines()
	}
	spare := width - 1 - len(draw(0)[0])

	use := func(r supervisor.PoolRun) int64 { return *cmp.Or(r.Use, new(int64)) }
	slices.SortStableFunc(runs, func(a, b supervisor.PoolRun) int { return cmp.Compare(use(b), use(a)) })
	return slices.Concat(draw(min(max(spare, 10), 60)), []string{""}, runTable(runs, time.Now()).lines())
}

func poolBar(p supervisor.Pool, cells int) string {
	// Round up, so that a pool in use never looks empty.
	share := func(n int64) int { return int((min(n, p.Limit)*int64(cells) + p.Limit - 1) / p.Limit) }
	used, taken := share(p.Use), share(max(p.Use, p.Reserved))
	return "[" + strings.Repeat("#", used) + strings.Repeat("=", taken-used) + strings.Repeat(".", cells-taken) + "]"
}
