//go:build linux

// Guest boots throwaway Debian machines under QEMU and runs the integration
// tests in them, as root and as an ordinary user. Run it from the top of the
// checkout, or through `make test-guest`; docs/testing.md has the details.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

var guests = []string{"bullseye", "bookworm", "trixie"}

func main() {
	log.SetFlags(0)
	log.SetPrefix("guest: ")
	var j job
	flag.StringVar(&j.guest, "guest", "bookworm", "Debian release: "+strings.Join(guests, ", "))
	flag.StringVar(&j.as, "as", "", "run only as `root|user` (default both, but root for a script)")
	flag.StringVar(&j.run, "run", "", "run only the tests that match `regexp`")
	flag.StringVar(&j.bench, "bench", "", "run the benchmarks that match `regexp`, and no tests")
	flag.StringVar(&j.script, "script", "", "run the bash script in `file`, and no tests")
	flag.StringVar(&j.testFlags, "test-flags", "", "more `flags` for the test binary")
	flag.DurationVar(&j.timeout, "timeout", 30*time.Minute, "give up on the guest after this long")
	flag.IntVar(&j.cpus, "cpus", 1, "processors in each guest")
	imageOnly := flag.Bool("image", false, "build the image and stop")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, j, *imageOnly)
	stop()
	if err != nil {
		log.Fatalf("%s: %v", j.guest, err)
	}
}

func run(ctx context.Context, j job, imageOnly bool) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case !slices.Contains(guests, j.guest):
		return fmt.Errorf("no such guest; choose from %s", strings.Join(guests, ", "))
	case !slices.Contains([]string{"", "root", "user"}, j.as):
		return fmt.Errorf("-as takes root or user, not %q", j.as)
	}
	img, err := findImage(ctx, j.guest)
	if err != nil || imageOnly {
		return err
	}
	start := time.Now()
	passes := j.passes()
	seen, errs := make([]*transcript, len(passes)), make([]error, len(passes))
	var running sync.WaitGroup
	for i, pass := range passes {
		running.Go(func() { seen[i], errs[i] = pass.do(ctx, img) })
		if j.bench != "" { // one at a time
			running.Wait()
		}
	}
	running.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	anyRan := slices.ContainsFunc(seen, func(t *transcript) bool { return t.ran > 0 })
	for i, t := range seen {
		errs[i] = t.judge(j.script == "" && !anyRan)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	log.Printf("%s: ok in %s", j.guest, time.Since(start).Round(time.Second))
	return nil
}

// command is exec.CommandContext with a chance to clean up when cancelled.
func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	return cmd
}

// output returns cmd's stdout, or an error that holds its stderr.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, &stderr)
	}
	return string(out), nil
}
