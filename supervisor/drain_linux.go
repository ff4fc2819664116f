package supervisor

import (
	"context"
	"syscall"
	"time"

	"github.com/memcap/memcap/classify"
)

// readerGrace is how long a reader may keep a run that was told to end.
const readerGrace = time.Second

// drain waits for the reader to take the last of the output. Bare, the command
// would still be waiting to write it, so whatever would have ended the command
// ends this wait, and is then how the run ended.
func (r *run) drain(ctx context.Context, facts *classify.Facts, began time.Time) bool {
	done := r.stdio.Drain()
	var signals chan syscall.Signal
	if r.proxy != nil {
		// A signal that the command has outlived is spent.
		if signals = r.proxy.Ending; facts.ExitCode == 0 && len(signals) > 0 {
			<-signals
		}
	}
	cut, status := *facts, r.res.ExitCode
	if facts.Ended != classify.Canceled {
		select {
		case <-done:
			return true
		case <-ctx.Done():
			cut.Ended, status = classify.Canceled, 128+int(syscall.SIGTERM)
		case <-r.timeout(time.Since(began)):
			cut.Ended, status = classify.Timeout, ExitTimeout
		case sig := <-signals:
			status = 128 + int(sig)
			cut.Signal, cut.ExitCode = int(sig), status
		}
	}
	select {
	case <-done:
		return true
	case <-time.After(readerGrace):
	}
	if facts.Ended == "" {
		*facts, r.res.ExitCode = cut, status
	}
	// No notice: its reader may be the one that is stuck.
	r.res.Warnings = append(r.res.Warnings, "the last of the output was dropped: nothing was reading it")
	return false
}
