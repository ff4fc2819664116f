//go:build linux

package integration

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcap/memcap/internal/rig"
)

// Each line is run by bash twice: with $W empty, and with $W as memcap.
var sameAsBare = []struct{ name, line string }{
	{"success", `$W true`},
	{"status", `$W sh -c 'exit 42'`},
	{"status 255", `$W sh -c 'exit 255'`},
	{"signal", `{ $W sh -c 'kill -TERM $$'; } 2>/dev/null`},
	{"odd arguments", `$W printf '[%s]' '' ' ' '-m' '--' '$x' $'a\nb' $'\xff\xfe' '"'`},
	{"many arguments", `$W sh -c 'echo $#' - $(seq 20000)`},
	{"argument zero", `$W cat /proc/self/cmdline`},
	{"environment", `env 'a.b=1' EMPTY= BYTES=$'\xff\n' GOMAXPROCS=7 $W env | grep -av '^MEMCAP_RUN=\|^_='`},
	{"empty environment", `env -i $W /usr/bin/env | grep -v ^MEMCAP_RUN=`},
	{"directory", `mkdir -p 'a b' && cd 'a b' && $W pwd`},
	{"umask", `umask 027; $W sh -c umask`},
	{"open files limit", `ulimit -Sn 777; $W sh -c 'ulimit -Sn; ulimit -Hn'`},
	{"other limits", `ulimit -Ss 4000; ulimit -Sc 0; $W grep -v 'address space' /proc/self/limits`},
	{"niceness", `nice -n 3 $W nice`},
	{"default signals", `$W grep -E 'Sig(Ign|Blk)' /proc/self/status`},
	{"ignored signals", `trap '' HUP INT QUIT PIPE TERM USR1 TSTP TTOU; $W grep SigIgn /proc/self/status`},
	{"ignored SIGCHLD", `env --ignore-signal=CHLD $W grep SigIgn /proc/self/status`},
	{"background job", `$W grep SigIgn /proc/self/status & wait`},
	{"nohup", `nohup $W sh -c 'kill -HUP $$; echo lived'`},
	{"group and session", `[ "$($W cut -d' ' -f5,6 /proc/self/stat)" = "$(cut -d' ' -f5,6 /proc/$$/stat)" ]`},
	{"no descriptor added", `$W ls /proc/self/fd`},
	{"descriptors", `$W sh -c 'echo three >&3; cat <&9; ls /proc/self/fd' 3>out 9<<<nine; cat out`},
	{"stdin", `seq 50000 | $W cksum`},
	{"stdin is not read ahead", `printf 'a\nb\n' | { $W sh -c 'read x; echo got $x'; cat; }`},
	{"stdin offset", `seq 3 >in; { $W head -n1; cat; } <in`},
	{"all bytes", `$W cat /bin/sh | cksum`},
	{"large output", `$W seq 300000 | cksum`},
	{"no final newline", `$W sh -c 'printf out; printf err >&2'`},
	{"order of 2>&1", `$W sh -c 'for i in $(seq 300); do echo o$i; echo e$i >&2; done' 2>&1 | cat`},
	{"order in a file", `$W sh -c 'echo a; echo b >&2; echo c' >f 2>&1; cat f`},
	{"appending", `echo a >f; $W echo b >>f; cat f`},
	{"a file stays a file", `$W stat -L -c %F /dev/stdout >f; cat f`},
	{"null stays null", `$W sh -c 'test -c /dev/stderr' 2>/dev/null`},
	{"closed reader", `$W yes | head -n1; echo ${PIPESTATUS[0]}`},
	{"closed reader, SIGPIPE ignored", `trap '' PIPE; $W yes | head -n1; echo ${PIPESTATUS[0]}`},
	{"reader gone before", `mkfifo p; exec 3<>p 4>p 3<&-; rm p; $W /bin/echo hi >&4; echo $?`},
	{"slow reader", `$W head -c 100000 /dev/zero | { sleep 0.3; wc -c; }`},
	{"writers that share a pipe", `for c in a b c; do $W awk -v c=$c 'BEGIN { for (i = 0; i < 3000; i++) { print c c c, sprintf("%090d", 0), c; fflush() } }' & done | { sleep 0.3; sort -u; }`},
	{"closing stdout is seen", `mkfifo q; $W sh -c 'echo a; exec >&-; read x <q' | { cat; echo >q; }; rm q`},
	{"closing descriptor 3 is seen", `mkfifo q; $W sh -c 'exec 3>&-; read x <q' 3>&1 >/dev/null | { cat; echo >q; }; rm q`},
	{"closing stdin is seen", `mkfifo q; { yes; echo >q; } | $W sh -c 'exec <&-; read x <q'; rm q`},
	{"process substitution", `$W bash -c 'echo hi > >(cat); wait $!'`},
	{"script without #!", `echo 'echo "$0" "$1"' >s; chmod +x s; env $W ./s x`},
	{"relative PATH", `mkdir -p d; printf '#!/bin/sh\necho "$0"\n' >d/p; chmod +x d/p; PATH=d:$PATH env $W p`},
	{"not found", `env $W no-such-program 2>/dev/null`},
	{"not executable", `: >plain; env $W ./plain 2>/dev/null`},
	{"a directory", `env $W / 2>/dev/null`},
}

func TestSameAsBareAsUserOnBookworm(t *testing.T) {
	dir := rig.Dir(t)
	run := func(t *testing.T, line, wrapper string) *rig.Result {
		cmd := exec.Command("bash", "-c", "W="+rig.Quote(wrapper)+"\n"+line)
		cmd.Dir = dir
		return rig.Start(t, cmd).Wait(t)
	}
	backends := rig.FreshBackends()
	if !rig.InGuest() {
		backends = append(backends, "none")
	}
	for _, c := range sameAsBare {
		t.Run(c.name, func(t *testing.T) {
			bare := run(t, c.line, "")
			if bare.Status == 2 {
				t.Fatalf("the line is broken\n%s", bare)
			}
			for _, backend := range backends {
				wrapper := rig.Memcap() + " run --backend " + backend + " -m 256M --"
				if backend == "none" {
					wrapper = strings.Replace(wrapper, "256M", "off", 1)
				}
				got := run(t, c.line, wrapper)
				if got.Status != bare.Status || got.Stdout != bare.Stdout || got.Stderr != bare.Stderr {
					t.Errorf("%s\n\nbut bare:\n%s", got, bare)
				}
			}
		})
	}
}

func TestClosedReaderIsNoOOMAsUserOnBookworm(t *testing.T) {
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		call := rig.Call{Via: []string{"sh", "-c", `"$@" | head -n1`, "-"}, Args: []string{"--backend", backend, "-m", "64M", "--", "yes"}}
		if r := call.Run(t).Want(t, "signaled"); r.Report.Signal != "SIGPIPE" || r.Stderr != "" {
			t.Fatal(r)
		}
	})
}

func TestMarkerListsTheRunsOnHost(t *testing.T) {
	r := rig.Run(t, "--backend", "watch", "--", "memcap", "run", "--backend", "watch", "--", "printenv", "MEMCAP_RUN")
	if outer, inner, _ := strings.Cut(strings.TrimSpace(r.Stdout), ":"); outer != r.Report.ID || inner == "" || inner == outer {
		t.Fatal(r)
	}
}

func TestJobserverAndDescriptorThreeAsUserOnBookworm(t *testing.T) {
	rig.Need(t, "make")
	rig.EachFreshBackend(t, func(t *testing.T, backend string) {
		dir, memcap := rig.Dir(t), "memcap run --backend "+backend+" -m 128M -q "
		// Each of a and b waits for the other, so they need two job slots.
		makefile := "all:\n\t+" + memcap + "-- $(MAKE) a b\n" +
			"\t+" + memcap + "-c 'hog 20 1 & sleep 0.1; exit 3'; echo status $$?\n" +
			"a:\n\techo >fifo\nb:\n\tcat fifo\n"
		if err := os.WriteFile(filepath.Join(dir, "Makefile"), []byte(makefile), 0o644); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("sh", "-c", "unset MAKEFLAGS; mkfifo fifo && make -s -j2 && "+memcap+"-c 'echo three >&3; exit 3' 3>file")
		cmd.Dir = dir
		r := rig.Start(t, cmd).Wait(t).WantStatus(t, 3)
		written, _ := os.ReadFile(filepath.Join(dir, "file"))
		if !strings.Contains(r.Stdout, "status 3") || r.Stderr != "" || !bytes.Equal(written, []byte("three\n")) {
			t.Fatalf("descriptor 3 got %q\n%s", written, r)
		}
	})
}

func TestOutputInAFileIsReadBackOnHost(t *testing.T) {
	file := filepath.Join(rig.Dir(t), "log")
	appending := []string{"sh", "-c", `"$@" >>"$0" 2>&1`, file}
	r := rig.Call{Via: appending, Args: []string{"--backend", "rlimit", "-m", "32M", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1"}}.Run(t)
	if r.Want(t, "oom/limit"); !r.Report.Scanned {
		t.Fatal(r)
	}
	// What an earlier run left in the file is not this one's.
	rig.Call{Via: appending, Args: []string{"--backend", "rlimit", "-m", "32M", "-c", "echo no; exit 1"}}.Run(t).Want(t, "failed")
}
