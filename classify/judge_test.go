package classify

import (
	"strings"
	"testing"
)

const mib = 1 << 20

func TestRanking(t *testing.T) {
	const (
		refusal  = "sort: memory exhausted\n"
		heap     = "Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space\n"
		loader   = "curl: error while loading shared libraries: libc.so.6: failed to map segment from shared object\n"
		killLine = "bash: line 1:  4211 Killed                  hog 300\n"
	)
	none, one := new(int64(0)), new(int64(1))
	ours := &Counters{LocalOOM: 1, OOM: 1, Kills: 1}
	for _, c := range []struct {
		name  string
		facts Facts
		want  string
	}{
		{"nothing", Facts{}, "ok"},
		{"not started", Facts{Ended: NotStarted, ExitCode: 127, Counters: ours}, "not_started"},
		{"timeout outranks counters", Facts{Ended: Timeout, ExitCode: 137, Counters: ours}, "timeout"},
		{"cancel outranks text", Facts{Ended: Canceled, ExitCode: 1, Stderr: scan(refusal)}, "canceled"},
		{"watch", Facts{Ended: OOM, ExitCode: 137}, "oom limit certain"},
		{"thrashing", Facts{Ended: OOM, EndedFor: CauseThrashing, Counters: &Counters{}}, "oom thrashing certain"},

		{"our ceiling, exit 0", Facts{Counters: ours}, "oom limit certain"},
		{"counters outrank text", Facts{ExitCode: 1, Counters: ours, Stderr: scan(heap)}, "oom limit certain"},
		{"pool", Facts{Counters: &Counters{Kills: 1, PoolOOM: 1}}, "oom pool certain"},
		{"another's kill in the pool", Facts{Counters: &Counters{PoolOOM: 1}}, "ok"},
		{"its own cgroup", Facts{Counters: &Counters{OOM: 1, Kills: 1}}, "oom runtime certain"},
		{"an ancestor", Facts{Counters: &Counters{Kills: 1}}, "oom outer certain"},
		{"oomd", Facts{Signal: 9, Counters: &Counters{OOMDKills: 1}}, "oom outer certain"},
		{"reached, not killed", Facts{Counters: &Counters{LocalOOM: 1, OOM: 1}}, "ok"},
		{"reached and refused", Facts{ExitCode: 1, Backend: "cgroup", Counters: &Counters{LocalOOM: 1}, Stderr: scan(refusal)}, "oom limit likely"},
		{"overcommit", Facts{ExitCode: 1, Backend: "cgroup", Counters: &Counters{}, Stderr: scan(refusal)}, "oom outer likely"},

		{"137 alone", Facts{ExitCode: 137}, "oom limit likely"},
		{"-9 alone", Facts{ExitCode: -9}, "oom limit likely"},
		{"-15", Facts{ExitCode: -15}, "signaled"},
		{"137 is never the rlimit", Facts{ExitCode: 137, Backend: "rlimit"}, "oom outer likely"},
		{"137, own counter still", Facts{ExitCode: 137, Counters: &Counters{}, SharedKills: one}, "failed"},
		{"SIGKILL, shared counter still", Facts{ExitCode: 137, Signal: 9, SharedKills: none}, "signaled"},
		{"SIGKILL, shared counter moved", Facts{Signal: 9, Backend: "watch", SharedKills: one}, "oom outer likely"},
		{"forwarded SIGKILL", Facts{Signal: 9, SentKill: true, SharedKills: one}, "signaled"},
		{"a stranger's kill", Facts{ExitCode: 1, SharedKills: one}, "failed"},
		{"Killed, counter moved", Facts{Backend: "watch", SharedKills: one, Stderr: scan(killLine)}, "oom outer likely"},
		{"Killed, counter still", Facts{ExitCode: 1, SharedKills: none, Stderr: scan(killLine)}, "failed"},
		{"Killed, no counter", Facts{ExitCode: 1, Stderr: scan("Killed\n")}, "oom limit likely"},
		{"Killed, no counter, exit 0", Facts{Stderr: scan("Killed\n")}, "ok"},
		{"a compiler's child", Facts{ExitCode: 1, Stderr: scan("g++: fatal error: Killed signal terminated program cc1plus\n")}, "oom limit likely"},

		{"exit 0 under RLIMIT_AS", Facts{AddressSpace: 64 * mib, Stderr: scan(refusal)}, "oom limit likely"},
		{"exit 0 without it", Facts{Backend: "watch", Limit: 64 * mib, Stderr: scan(refusal)}, "ok"},
		{"exit 0, on stdout", Facts{AddressSpace: 64 * mib, Stdout: scan(refusal)}, "ok"},
		{"closed reader", Facts{Signal: 13, AddressSpace: 64 * mib, Stdout: scan(refusal)}, "signaled"},
		{"long before the end of stdout", Facts{ExitCode: 1, Stdout: scan(refusal + strings.Repeat("more\n", 2000))}, "failed"},
		{"own heap", Facts{ExitCode: 1, Limit: 800 * mib, Peak: 60 * mib, Stderr: scan(heap)}, "oom runtime likely"},
		{"own heap at our ceiling", Facts{ExitCode: 1, Limit: 64 * mib, Peak: 62 * mib, Stderr: scan(heap)}, "oom limit likely"},
		{"Go, before main", Facts{ExitCode: 2, AddressSpace: 800 * mib, Stderr: scan("fatal error: out of memory\nruntime.doInit1(0xc0)\n")}, "oom address_space likely"},
		{"a panic before main", Facts{ExitCode: 2, AddressSpace: 800 * mib, Stderr: scan("panic: x\nruntime.doInit1(0xc0)\n")}, "failed"},
		{"loader", Facts{ExitCode: 127, AddressSpace: 8 * mib, Stderr: scan(loader)}, "oom address_space likely"},
		{"loader on a noexec mount", Facts{ExitCode: 127, Backend: "watch", Stderr: scan(loader)}, "failed"},

		{"crash at the limit", Facts{Signal: 11, AddressSpace: 64 * mib, PeakAddressSpace: 63 * mib}, "oom limit likely"},
		{"crash far from it", Facts{Signal: 11, AddressSpace: 64 * mib, PeakAddressSpace: 3 * mib}, "signaled warned"},
		{"crash with no rlimit", Facts{Signal: 11, Backend: "watch", Limit: 64 * mib}, "signaled"},
		{"unscanned", Facts{ExitCode: 1, Backend: "rlimit", Limit: 64 * mib}, "failed warned"},
		{"unscanned Ctrl-C", Facts{Signal: 2, Backend: "rlimit", Limit: 64 * mib}, "signaled"},
		{"scanned", Facts{ExitCode: 1, Backend: "rlimit", Limit: 64 * mib, Stdout: scan(""), Stderr: scan("")}, "failed"},
	} {
		f := Judge(c.facts)
		got := strings.TrimSpace(string(f.Verdict) + " " + string(f.Cause) + " " + string(f.Confidence))
		if len(f.Warnings) > 0 {
			got += " warned"
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", c.name, got, c.want)
		}
		if oom := f.Verdict == OOM; oom != strings.HasPrefix(f.Hint, "[OOM] ") || oom && len(f.Evidence) == 0 {
			t.Errorf("%s: hint %q and evidence %v for %s", c.name, f.Hint, f.Evidence, f.Verdict)
		}
	}
}

func TestKillUnderTheWatch(t *testing.T) {
	for want, peak := range map[Cause]int64{CauseLimit: 0, CauseOuter: 10 * mib} {
		if f := Judge(Facts{ExitCode: -9, Backend: "watch", Limit: 64 * mib, Peak: peak}); f.Cause != want {
			t.Errorf("with a peak of %d: %s, want %s", peak, f.Cause, want)
		}
	}
}
