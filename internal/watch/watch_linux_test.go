package watch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/proc"
)

func TestEachPageCountsOnce(t *testing.T) {
	for _, c := range []struct {
		name, steps string
		processes   int
		mibs        int64
	}{
		{"one process", "private=48 ready", 1, 48},
		{"forks that allocate", "fork=3 private=16 ready", 4, 64},
		{"programs that allocate", "fork=3 exec private=16 ready", 4, 64},
		{"pages shared after fork", "private=48 fork=3 ready", 4, 48},
		{"pages copied after fork", "private=16 fork=3 write ready", 4, 64},
		{"shared anonymous memory", "shared=48 ready", 1, 48},
		{"one shared mapping in four", "shared=48 fork=3 write ready", 4, 48},
		{"four shared mappings", "fork=3 shared=16 ready", 4, 64},
		{"a vfork child", "exec private=48 vfork", 1, 48},
		{"a daemon", "daemon private=48 ready", 1, 48},
		{"an exited first thread", "thread private=48 ready", 1, 48},
		{"children of a thread", "thread fork=3 private=16 ready", 4, 64},
		{"undumpable forks", "private=48 undumpable fork=3 ready", 4, 48},
		{"undumpable forks that allocate", "undumpable fork=3 private=16 ready", 4, 64},
		{"a reservation", "reserve=4096 private=48 ready", 1, 48},
		{"pages given up", "exec private=48 private=32 lazy ready", 1, 48},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := start(t, Config{Limit: (c.mibs + 12) * mib, Enforce: true}, c.steps).ready(c.processes)
			s.until("the right use", func(r Reading) bool {
				if r.Breach != None {
					t.Fatalf("a breach at %d MiB", r.Use/mib)
				}
				return near(r.Use, c.mibs)
			})
			if !near(s.Peak(), c.mibs) {
				t.Errorf("peak %d MiB, want %d", s.Peak()/mib, c.mibs)
			}
			tight := &shape{Watch: New(Config{Root: s.cfg.Root, Limit: (c.mibs - 8) * mib, Enforce: true}), t: t}
			defer tight.Close()
			tight.until("a breach", breached)
			if err := errors.Join(s.Err(), tight.Err()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestMappedFilesDoNotCount(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(path, make([]byte, 64*mib), 0o600); err != nil {
		t.Fatal(err)
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil || fs.Type == unix.TMPFS_MAGIC {
		t.Skip("needs a temporary directory on a disk")
	}
	s := start(t, Config{Limit: 32 * mib, Enforce: true}, "file="+path+" private=8 ready").ready(1)
	if r := s.Sample(); r.Breach != None || !near(r.Use, 8) {
		t.Errorf("got %+v, want 8 MiB and no breach", r)
	}
}

// Neither of these changes any process's size.
func TestGrowthThatLeavesSizesAlone(t *testing.T) {
	for name, c := range map[string]struct {
		steps     string
		processes int
	}{
		"copy on write":    {"private=32 fork=3 ready pause write", 4},
		"pages taken back": {"private=32 private=48 lazy ready pause write", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, Config{Limit: 64 * mib, Enforce: true}, c.steps).ready(c.processes)
			for range 3 {
				if r := s.Sample(); r.Breach != None {
					t.Fatalf("a breach before the write: %+v", r)
				}
			}
			s.resume(c.processes).until("a breach", breached)
		})
	}
}

func TestPagesGivenUpAfterAnAudit(t *testing.T) {
	s := start(t, Config{Limit: 64 * mib, Enforce: true}, "exec private=48 ready pause lazy private=32 ready").ready(1)
	s.Sample()
	if r := s.resume(1).ready(1).Sample(); r.Breach != None || !near(r.Use, 32) {
		t.Errorf("got %+v, want 32 MiB and no breach", r)
	}
}

func TestPeakIsRightFarFromTheLimit(t *testing.T) {
	s := start(t, Config{}, "exec private=32 fork=3 ready pause write ready").ready(4)
	if r := s.Sample(); !near(r.Use, 32) {
		t.Errorf("use %d MiB, want 32", r.Use/mib)
	}
	s.resume(4).ready(4).until("the copies", func(r Reading) bool { return near(r.Use, 128) })
}

func TestFindsProcessesStartedLater(t *testing.T) {
	for name, steps := range map[string]string{
		"fork":   "ready pause fork=3 private=16",
		"daemon": "ready pause daemon daemon private=64",
		"thread": "ready pause thread thread private=64",
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, Config{}, steps).ready(1)
			for range 4 {
				s.Sample()
			}
			start(t, Config{}, "private=32 ready").ready(1) // a stranger
			s.Sample()
			s.Sample()
			s.tree.walked = time.Now().Add(time.Hour) // the shortcuts must do without the periodic walk
			s.resume(1).until("64 MiB", func(r Reading) bool { return near(r.Use, 64) })
			if !near(s.Peak(), 64) {
				t.Errorf("peak %d MiB, want 64", s.Peak()/mib)
			}
		})
	}
}

func TestMeasuringNeverBreaches(t *testing.T) {
	s := start(t, Config{Limit: 8 * mib}, "reserve=512 private=32 ready").ready(1)
	if r := s.Sample(); r.Breach != None || !near(r.Use, 32) {
		t.Errorf("got %+v", r)
	}
	if got := s.PeakAddressSpace(); got < 544*mib || got > 600*mib {
		t.Errorf("address space %d MiB, want a little over 544", got/mib)
	}
}

func TestOneIncidentKillsOneProcess(t *testing.T) {
	s := start(t, Config{Limit: 64 * mib, Enforce: true}, "fork=1 private=16 ready pause name=a)(b private=48 ready")
	r := s.ready(2).resume(1).ready(1).until("a breach", breached)
	if r.Largest.Name != "a)(b" || !near(r.Largest.Bytes, 64) {
		t.Fatalf("largest is %+v", r.Largest)
	}
	s.Kill(r.Largest)
	if next := s.Sample(); next.Breach != None || next.Largest.PID == r.Largest.PID {
		t.Errorf("the dying process still counts: %+v", next)
	}
	s.until("one survivor", func(Reading) bool { return len(proc.Descendants(s.cfg.Root)) == 1 })
	if p, ok := s.Largest(); !ok || p.PID != r.Largest.PID {
		t.Errorf("largest seen is %+v", p)
	}
	if p, ok := s.Gone(); ok {
		t.Errorf("our own kill of %+v was laid to the kernel", p)
	}
	s.Reset()
	s.Sample()
	if p, _ := s.Largest(); !near(s.Peak(), 16) || !near(p.Bytes, 16) {
		t.Errorf("after Reset: peak %d MiB, largest %+v", s.Peak()/mib, p)
	}
}

func TestKillSparesAReusedPid(t *testing.T) {
	s := start(t, Config{}, "ready pause ready").ready(1)
	p := s.Sample().Largest
	p.start--
	s.Kill(p)
	s.resume(1).ready(1)
}

func TestGoneNamesTheVictim(t *testing.T) {
	s := start(t, Config{}, "fork=2 ready pause name=big private=32 ready").ready(3).resume(1).ready(1)
	big := s.Sample().Largest
	kill := func(pid int) {
		t.Helper()
		if err := proc.Signal(pid, s.tree.members[pid].stat.Start, unix.SIGKILL); err != nil {
			t.Fatal(err)
		}
	}
	for pid := range s.tree.members {
		if pid != big.PID {
			kill(pid)
			break
		}
	}
	if p, ok := s.Gone(); ok {
		t.Errorf("named %+v while a far larger process lives", p)
	}
	kill(big.PID)
	s.until("the victim", func(Reading) bool {
		p, _ := s.Gone()
		return p.Name == "big" && near(p.Bytes, 32)
	})
	s.Reset()
	if p, ok := s.Gone(); ok {
		t.Errorf("named %+v after Reset", p)
	}
}

func limitFiles(t *testing.T, n uint64) (restore func()) {
	var old unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &old); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: n, Max: old.Max}); err != nil {
		t.Fatal(err)
	}
	return func() { _ = unix.Setrlimit(unix.RLIMIT_NOFILE, &old) }
}

func TestMoreProcessesThanDescriptors(t *testing.T) {
	s := start(t, Config{Limit: 48 * mib, Enforce: true}, "ready pause fork=63 private=1 ready").ready(1)
	s.Sample() // sets the budget of descriptors before they run short
	s.resume(1).ready(64)
	defer limitFiles(t, 32)()
	s.until("every process", func(r Reading) bool { return breached(r) && len(s.tree.members) == 64 })
	if err := s.Err(); err != nil {
		t.Error(err)
	}
}

func TestBlindnessIsReported(t *testing.T) {
	s := start(t, Config{}, "private=16 ready").ready(1)
	_ = proc.Usable()
	restore := limitFiles(t, 0)
	s.Sample()
	restore()
	if err := s.Err(); !errors.Is(err, unix.EMFILE) || !strings.Contains(err.Error(), "tree watch") {
		t.Errorf("got %v, want EMFILE", err)
	}
	if r := s.Sample(); !near(r.Use, 16) {
		t.Errorf("the watch did not recover: %+v", r)
	}
}

func TestCloseLeavesNoDescriptor(t *testing.T) {
	s := start(t, Config{Headroom: true}, "fork=7 ready").ready(8)
	count := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	before := count()
	s.Sample()
	s.Close()
	if after := count(); after != before {
		t.Errorf("%d descriptors became %d", before, after)
	}
}

func TestPaceFollowsTheNearestLimit(t *testing.T) {
	now := time.Now()
	next := func(cfg Config, s tally) time.Duration {
		w := New(cfg)
		w.pace.note(now.Add(-time.Minute), 0, 0)
		w.pace.note(now, s.use, 0)
		_, gap := w.judge(now, s)
		return w.pace.next(gap, 1)
	}
	use := tally{use: 60 * mib, space: 798 * mib}
	if got := next(Config{Limit: 8 << 30}, use); got != maxPause {
		t.Errorf("far from the limit: %v", got)
	}
	if got := next(Config{Limit: 62 * mib}, use); got != minPause {
		t.Errorf("near the limit: %v", got)
	}
	if got := next(Config{Limit: 800 * mib, AddressSpace: 800 * mib}, use); got != minPause {
		t.Errorf("near the address space: %v", got)
	}
}

func TestPaceBoundsTheCostOfAStillTree(t *testing.T) {
	var p pace
	now := time.Now()
	for i := range 10 {
		p.note(now.Add(time.Duration(i)*time.Second), 255*mib, time.Millisecond)
	}
	if got := p.next(mib, 500); got < 20*time.Millisecond {
		t.Errorf("samples that cost 1ms come every %v", got)
	}
}

func TestPaceSurvivesAStalledCPU(t *testing.T) {
	for _, growth := range []int64{0, 2 * mib} {
		var p pace
		now := time.Now()
		for i := range int64(3) {
			p.note(now.Add(time.Duration(i)*time.Second), i*growth, 300*time.Millisecond)
		}
		if got := p.next(mib, 3); got > stillPause {
			t.Errorf("a pause of %v for three processes at their limit", got)
		}
	}
}

func BenchmarkSample(b *testing.B) {
	for name, n := range map[string]int{"fork=9": 10, "fork=499": 500} {
		b.Run(name, func(b *testing.B) {
			s := start(b, Config{Limit: 8 << 30, Enforce: true}, name+" exec ready").ready(n)
			s.Sample()
			for b.Loop() {
				s.Sample()
			}
		})
	}
}
