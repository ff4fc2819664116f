package pool

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const mib = 1 << 20

// TestMain doubles as a process that holds, or churns, reservations in pool p.
func TestMain(m *testing.M) {
	role := os.Getenv("POOL_TEST_ROLE")
	if role == "" {
		os.Exit(m.Run())
	}
	fmt.Println("up")
	for began := time.Now(); time.Since(began) < time.Minute; {
		ticket, err := Admit(context.Background(), Request{Pool: "p", ID: role, Program: role, Reserve: 60 * mib, Timeout: time.Minute})
		if err != nil {
			panic(err)
		}
		if role == "hold" {
			time.Sleep(time.Minute)
		}
		_ = ticket.Finish(Outcome{Verdict: "ok"})
	}
}

func spawn(t *testing.T, role string) *os.Process {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "POOL_TEST_ROLE="+role)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return cmd.Process
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want one with %q", err, words)
	}
}

// fresh makes a state directory with one pool, p, of 100M.
func fresh(t testing.TB) string {
	dir := t.TempDir()
	t.Setenv(DirVariable, dir)
	set(t, "p", 100*mib)
	return dir
}

func set(t testing.TB, name string, limit int64) []string {
	t.Helper()
	warnings, err := Set(name, limit, func([]Level, []Run) {})
	must(t, err)
	return warnings
}

func remove(name string) error { return Remove(name, func(bool) error { return nil }) }

func admit(t testing.TB, req Request) *Ticket {
	t.Helper()
	ticket, err := Admit(context.Background(), req)
	must(t, err)
	t.Cleanup(func() { _ = ticket.Finish(Outcome{Verdict: "ok"}) })
	return ticket
}

// enqueue returns once the request waits. Its run ends as soon as it starts.
func enqueue(ctx context.Context, t *testing.T, req Request) <-chan error {
	t.Helper()
	queued, done := make(chan struct{}), make(chan error, 1)
	req.OnWait = func(string) { close(queued) }
	go func() {
		ticket, err := Admit(ctx, req)
		if err == nil {
			err = ticket.Finish(Outcome{Verdict: "ok"})
		}
		done <- err
	}()
	select {
	case <-queued:
	case err := <-done:
		t.Fatalf("the run did not wait: %v", err)
	}
	return done
}

func attach(t testing.TB, ticket *Ticket) *Slot {
	t.Helper()
	f, i := ticket.Handle()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	must(t, err)
	slot, err := Attach(fd, i)
	must(t, err)
	t.Cleanup(slot.Release)
	return slot
}

func awaitState(t *testing.T, id, state string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		_, runs, err := View("")
		must(t, err)
		for _, r := range runs {
			if r.ID == id && r.State == state {
				return
			}
		}
	}
	t.Fatalf("run %s never was %s", id, state)
}

func TestWaitEnds(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(t *testing.T, holder *Ticket, cancel func())
		want string
	}{
		"the holder finishes":    {func(t *testing.T, h *Ticket, _ func()) { must(t, h.Finish(Outcome{})) }, ""},
		"its keeper lets go":     {func(t *testing.T, h *Ticket, _ func()) { attach(t, h).Release() }, ""},
		"it goes to background":  {func(t *testing.T, h *Ticket, _ func()) { attach(t, h).Background() }, ""},
		"the pool grows":         {func(t *testing.T, _ *Ticket, _ func()) { set(t, "p", 120*mib) }, ""},
		"the pool shrinks":       {func(t *testing.T, _ *Ticket, _ func()) { set(t, "p", 50*mib) }, "can never fit"},
		"the context ends":       {func(_ *testing.T, _ *Ticket, cancel func()) { cancel() }, context.Canceled.Error()},
		"an operator cancels it": {func(t *testing.T, _ *Ticket, _ func()) { must(t, Cancel(t.Context(), "w")) }, ErrCanceled.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			fresh(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			holder := admit(t, Request{Pool: "p", Reserve: 60 * mib})
			done := enqueue(ctx, t, Request{Pool: "p", ID: "w", Reserve: 60 * mib})
			c.act(t, holder, cancel)
			if err := <-done; c.want == "" {
				must(t, err)
			} else {
				wantError(t, err, c.want)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	fresh(t)
	admit(t, Request{Pool: "p", Reserve: 100 * mib})
	for _, timeout := range []time.Duration{-1, 10 * time.Millisecond} {
		if _, err := Admit(t.Context(), Request{Pool: "p", Reserve: 1, Timeout: timeout}); !errors.Is(err, ErrQueueTimeout) {
			t.Errorf("timeout %v: got %v", timeout, err)
		}
	}
	admit(t, Request{Pool: "p", Timeout: -1})
	set(t, "p/big", 500*mib)
	_, err := Admit(t.Context(), Request{Pool: "p/big", Reserve: 101 * mib})
	wantError(t, err, "can never fit in pool p of 100M")
	_, err = Admit(t.Context(), Request{Pool: "q"})
	wantError(t, err, "known pools: p, p/big")
	wantError(t, Cancel(t.Context(), "nobody"), "no run")
}

func TestFallingUseWakesTheQueue(t *testing.T) {
	fresh(t)
	slot := attach(t, admit(t, Request{Pool: "p", Reserve: mib}))
	slot.Publish(90*mib, true)
	done := enqueue(t.Context(), t, Request{Pool: "p", Reserve: 50 * mib})
	bell := &slot.ledger.slots[1].bell
	before := bell.Load()
	slot.Publish(10*mib, true)
	if bell.Load() == before {
		t.Error("the waiting run was left to its timer")
	}
	must(t, <-done)
}

func TestNestedRunDoesNotWait(t *testing.T) {
	fresh(t)
	admit(t, Request{Pool: "p", ID: "outer", Reserve: 100 * mib})
	admit(t, Request{Pool: "p", Reserve: 100 * mib, Outer: []string{"other", "outer"}, Timeout: -1})
	if _, err := Admit(t.Context(), Request{Pool: "p", Reserve: 1, Outer: []string{"gone"}, Timeout: -1}); !errors.Is(err, ErrQueueTimeout) {
		t.Errorf("a run nested in no run of the pool: %v", err)
	}
}

func TestKilledHolderFreesItsReservation(t *testing.T) {
	fresh(t)
	holder := spawn(t, "hold")
	awaitState(t, "hold", "running")
	done := enqueue(t.Context(), t, Request{Pool: "p", Reserve: 60 * mib})
	must(t, holder.Kill())
	must(t, <-done)
}

func TestStoppedWaiterIsPassed(t *testing.T) {
	fresh(t)
	admit(t, Request{Pool: "p", Reserve: 50 * mib})
	waiter := spawn(t, "hold")
	awaitState(t, "hold", "waiting")
	must(t, waiter.Signal(syscall.SIGSTOP))
	admit(t, Request{Pool: "p", Reserve: 10 * mib})
}

func TestKeeperAloneHoldsTheSlot(t *testing.T) {
	fresh(t)
	ticket := admit(t, Request{Pool: "p", ID: "r", Reserve: 60 * mib})
	slot := attach(t, ticket)
	slot.Publish(70*mib, true)
	slot.Background()
	must(t, ticket.Finish(Outcome{Verdict: "ok", Background: true}))
	pools, _, err := View("p")
	must(t, err)
	if p := pools[0]; p.Background != 1 || p.Use != 70*mib || p.Reserved != 0 || p.Verdicts["ok"] != 1 {
		t.Errorf("got %+v", p)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, Cancel(ctx, "r"), "has been told to end")
	if !slot.Publish(70*mib, true).Cancel {
		t.Error("the keeper was not told")
	}
	slot.Release()
	if attach(t, admit(t, Request{Pool: "p"})).Publish(0, true).Cancel {
		t.Error("the slot's next run was canceled too")
	}
}

func TestConcurrentRunsNeverOverbook(t *testing.T) {
	fresh(t)
	var booked atomic.Int64
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			for range 100 {
				reserve := (1 + rand.Int64N(100)) * mib
				ticket, err := Admit(t.Context(), Request{Pool: "p", Reserve: reserve})
				if err != nil {
					t.Error(err)
					return
				}
				if sum := booked.Add(reserve); sum > 100*mib {
					t.Errorf("%d bytes are reserved", sum)
				}
				time.Sleep(50 * time.Microsecond)
				booked.Add(-reserve)
				_ = ticket.Finish(Outcome{})
			}
		})
	}
	wg.Wait()
}

func TestKillAtAnyMoment(t *testing.T) {
	fresh(t)
	for range 15 {
		victims := []*os.Process{spawn(t, "churn"), spawn(t, "churn")}
		for _, p := range victims {
			time.Sleep(rand.N(3 * time.Millisecond))
			must(t, p.Kill())
		}
		must(t, admit(t, Request{Pool: "p", Reserve: 100 * mib}).Finish(Outcome{Verdict: "failed"}))
	}
	records, err := History("p")
	must(t, err)
	failed := 0
	for _, r := range records {
		if r.Verdict == "failed" {
			failed++
		}
	}
	if failed != 15 {
		t.Errorf("the history has %d of the survivor's 15 runs", failed)
	}
}

func TestOneRunIsEnded(t *testing.T) {
	fresh(t)
	set(t, "p/a", 100*mib)
	small, large := attach(t, admit(t, Request{Pool: "p"})), attach(t, admit(t, Request{Pool: "p/a"}))
	far := large.Publish(10*mib, true)
	if near := large.Publish(90*mib, true); near.End || near.Next >= far.Next {
		t.Errorf("got %+v when nearly full, and %+v before", near, far)
	}
	if small.Publish(20*mib, true).End {
		t.Error("the smaller run was ended")
	}
	if o := large.Publish(90*mib, true); !o.End || o.Pool != "p" || o.Limit != 100*mib {
		t.Errorf("the larger run got %+v", o)
	}
	if small.Publish(95*mib, true).End {
		t.Error("a second run was ended before the first had gone")
	}
	// A shell lives on with its hog gone, and may be ended again.
	large.Publish(2*mib, true)
	small.Publish(20*mib, true)
	if !large.Publish(90*mib, true).End {
		t.Error("the shell's second hog was let be")
	}
}

func TestShrinkingReachesLiveRuns(t *testing.T) {
	fresh(t)
	slot := attach(t, admit(t, Request{Pool: "p"}))
	slot.Publish(80*mib, true)
	set(t, "p", 50*mib)
	if o := slot.Publish(80*mib, true); !o.End || o.Limit != 50*mib {
		t.Errorf("got %+v", o)
	}
}

func TestKillsGoOnUntilThePoolFits(t *testing.T) {
	fresh(t)
	set(t, "p", 400*mib)
	many, one := attach(t, admit(t, Request{Pool: "p"})), attach(t, admit(t, Request{Pool: "p"}))
	many.Publish(108*mib, true)
	one.Publish(100*mib, true)
	set(t, "p", 150*mib)
	if !many.Publish(108*mib, true).End {
		t.Fatal("the larger run was let be")
	}
	many.ended = many.ended.Add(-grace)
	if many.Publish(72*mib, true).End {
		t.Error("the run that is now the smaller lost a second process")
	}
	if !one.Publish(100*mib, true).End {
		t.Error("the pool stays overdrawn")
	}
}

func TestDeadRunCausesNoKill(t *testing.T) {
	fresh(t)
	dead := admit(t, Request{Pool: "p"})
	dead.ledger.slots[0].use.Store(40 * mib)
	slot := attach(t, admit(t, Request{Pool: "p"}))
	slot.Publish(0, true)
	dead.close()
	if slot.Publish(70*mib, true).End {
		t.Error("a run was ended for a dead one's memory")
	}
}

// A copy of a ledger in use is what a reboot leaves: slots, but no locks.
func TestStaleLedger(t *testing.T) {
	dir := fresh(t)
	admit(t, Request{Pool: "p", Reserve: 100 * mib}).ledger.swept.Store(now() + int64(time.Hour))
	data, err := os.ReadFile(dir + "/" + ledgerFile)
	must(t, err)
	must(t, os.WriteFile(fresh(t)+"/"+ledgerFile, data, 0o600))
	admit(t, Request{Pool: "p", Reserve: 100 * mib, Timeout: -1})
}

func TestDamagedLedger(t *testing.T) {
	file := fresh(t) + "/" + ledgerFile
	ticket := admit(t, Request{Pool: "p"})
	slot := attach(t, ticket)
	must(t, os.Truncate(file, 0))
	if o := slot.Publish(mib, true); o.End || o.Cancel || o.Next <= 0 {
		t.Errorf("after truncation: %+v", o)
	}
	slot.Release()
	must(t, ticket.Finish(Outcome{}))

	noise := make([]byte, ledgerSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	must(t, os.WriteFile(file, noise, 0o600))
	_, err := Admit(t.Context(), Request{Pool: "p"})
	wantError(t, err, "format is not known")
	copy(noise, "mcapldg1")
	must(t, os.WriteFile(file, noise, 0o600))
	admit(t, Request{Pool: "p", Reserve: 100 * mib, Timeout: -1})
}

// BenchmarkRun is all that a pool adds to one run, beside others that idle.
func BenchmarkRun(b *testing.B) {
	for _, others := range []int{0, 20, 200} {
		b.Run(fmt.Sprintf("beside=%d", others), func(b *testing.B) {
			fresh(b)
			for range others {
				admit(b, Request{Pool: "p", Reserve: 1})
			}
			for b.Loop() {
				ticket, err := Admit(b.Context(), Request{Pool: "p", Program: "true", Reserve: mib})
				must(b, err)
				slot := attach(b, ticket)
				ticket.Started(1, "watch", "")
				slot.Publish(mib, true)
				slot.Release()
				must(b, ticket.Finish(Outcome{Verdict: "ok"}))
			}
		})
	}
}

// BenchmarkHandOver is the time from one run's end to the next one's start.
func BenchmarkHandOver(b *testing.B) {
	fresh(b)
	var total time.Duration
	holder := admit(b, Request{Pool: "p", Reserve: 60 * mib})
	for b.Loop() {
		last, released := holder, make(chan time.Time, 1)
		holder = admit(b, Request{Pool: "p", Reserve: 60 * mib, OnWait: func(string) {
			time.AfterFunc(time.Millisecond, func() {
				at := time.Now()
				_ = last.Finish(Outcome{})
				released <- at
			})
		}})
		started := time.Now()
		total += started.Sub(<-released)
	}
	b.ReportMetric(float64(total.Nanoseconds())/float64(b.N), "ns/op")
}
