package pool

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"
)

func TestFormat1(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(DirVariable, dir)
	stored := map[string][]byte{}
	for _, name := range []string{definitionsFile, historyFile} {
		data, err := os.ReadFile("testdata/format1/" + name)
		must(t, err)
		must(t, os.WriteFile(dir+"/"+name, data, 0o600))
		stored[name] = data
	}
	chain, err := Lookup("agents/alice")
	must(t, err)
	if want := []Level{{"agents", 8 << 30}, {"agents/alice", 2 << 30}}; !slices.Equal(chain, want) {
		t.Errorf("got %v, want %v", chain, want)
	}
	set(t, "agents-ci", 1<<30)
	if data, _ := os.ReadFile(dir + "/" + definitionsFile); !bytes.Equal(data, stored[definitionsFile]) {
		t.Errorf("the definitions were written back as:\n%s", data)
	}
	records, err := History("")
	must(t, err)
	var again bytes.Buffer
	for _, r := range records {
		must(t, json.NewEncoder(&again).Encode(r))
	}
	if !bytes.Equal(again.Bytes(), stored[historyFile]) {
		t.Errorf("the history was read as:\n%s", &again)
	}
	if records, _ := History("agents"); len(records) != 1 {
		t.Errorf("pool agents has %d records, want 1", len(records))
	}
}

// Two releases may share a ledger during an upgrade.
func TestLedgerLayout(t *testing.T) {
	var (
		tb table
		s  slot
		b  budget
		l  label
	)
	got := fmt.Sprint(
		unsafe.Offsetof(tb.tickets), unsafe.Offsetof(tb.admissions), unsafe.Offsetof(tb.kills), unsafe.Offsetof(tb.swept),
		unsafe.Offsetof(tb.reach), unsafe.Offsetof(tb.slots), unsafe.Offsetof(tb.pools), unsafe.Offsetof(tb.labels),
		unsafe.Offsetof(tb.keepers), ledgerSize, " / ",
		unsafe.Offsetof(s.bell), unsafe.Offsetof(s.ticket), unsafe.Offsetof(s.route), unsafe.Offsetof(s.holder), unsafe.Offsetof(s.reserve),
		unsafe.Offsetof(s.use), unsafe.Offsetof(s.seen), unsafe.Offsetof(s.inside), unsafe.Offsetof(s.ending), " / ",
		unsafe.Offsetof(b.served), unsafe.Offsetof(b.servedOwn), unsafe.Offsetof(b.verdicts), " / ",
		unsafe.Offsetof(l.since), unsafe.Offsetof(l.limit), unsafe.Offsetof(l.pid), unsafe.Offsetof(l.id), unsafe.Offsetof(l.pool),
		unsafe.Offsetof(l.program), unsafe.Offsetof(l.backend), unsafe.Offsetof(l.cgroup))
	const want = "8 16 24 32 40 128 65664 196736 1245312 1261696 / 4 8 16 24 32 40 48 56 60 / 8 16 24 / 8 16 24 32 64 128 192 208"
	if got != want {
		t.Errorf("the layout needs a new ledgerMagic:\n got %s\nwant %s", got, want)
	}
}

func TestDamagedDefinitionsAreKept(t *testing.T) {
	file := fresh(t) + "/" + definitionsFile
	for text, want := range map[string]string{
		"":                                           "line 1 is damaged",
		"memcap pools 2\n":                           `format "2" is not known`,
		"memcap pools 1\np 8388608\n":                "line 2 is damaged",
		"memcap pools 1\np 0 1\n":                    "line 2 is damaged",
		"memcap pools 1\n../p 8388608 1\n":           "line 2 is damaged",
		"memcap pools 1\np/q 8388608 1\n":            "line 2 is damaged",
		"memcap pools 1\np 8388608 1024\n":           "line 2 is damaged",
		"memcap pools 1\np 8388608 1\nq 8388608 1\n": "line 3 is damaged",
	} {
		must(t, os.WriteFile(file, []byte(text), 0o600))
		_, err := Admit(t.Context(), Request{Pool: "p"})
		wantError(t, err, want)
		_, err = Set("x", 8*mib, nil)
		wantError(t, err, want)
		if data, _ := os.ReadFile(file); string(data) != text {
			t.Errorf("%q was overwritten", text)
		}
	}
}

func TestSetAndRemove(t *testing.T) {
	dir := fresh(t)
	must(t, os.WriteFile(dir+"/"+definitionsFile+".new", []byte("left by a kill"), 0o600))
	if w := slices.Concat(set(t, "p/a", 50*mib), set(t, "p/b", 50*mib)); len(w) > 0 {
		t.Errorf("limits that add up got %q", w)
	}
	for _, w := range [][]string{set(t, "p/b", 60*mib), set(t, "p", 105*mib)} {
		if len(w) != 1 || !strings.Contains(w[0], "add up to 110M") {
			t.Errorf("limits that don't got %q", w)
		}
	}
	_, err := Set("q/a", 8*mib, nil)
	wantError(t, err, "memcap pool set q ")
	_, err = Set("q", 0, nil)
	wantError(t, err, "must be from 4M")

	wantError(t, remove("p"), "holds pool p/a")
	ticket := admit(t, Request{Pool: "p/a"})
	wantError(t, remove("p/a"), "in use")
	must(t, ticket.Finish(Outcome{Verdict: "oom"}))
	must(t, remove("p/a"))
	wantError(t, remove("p/a"), "unknown pool")

	set(t, "p/c", 8*mib)
	if pools, _, _ := View("p/c"); pools[0].Verdicts["oom"] != 0 {
		t.Error("a new pool inherited the counts of a removed one")
	}
}

func TestConcurrentSetsAllLand(t *testing.T) {
	fresh(t)
	var wg sync.WaitGroup
	for i := range 10 {
		wg.Go(func() {
			if _, err := Set(fmt.Sprint("p/", i), 8*mib, func([]Level, []Run) {}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if pools, _, err := View("p"); len(pools) != 11 {
		t.Errorf("%d pools of 11: %v", len(pools), err)
	}
}

func TestStateIsPrivateAndFoundWithoutRuntimeDir(t *testing.T) {
	home := t.TempDir()
	t.Setenv(DirVariable, "")
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("HOME", home)
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	set(t, "p", 100*mib)
	s, err := findStore()
	must(t, err)
	holder := admit(t, Request{Pool: "p", Reserve: 100 * mib})
	ledger := holder.file.Name()

	t.Setenv("XDG_RUNTIME_DIR", "")
	t.Setenv("HOME", "/nonexistent")
	t.Setenv("XDG_STATE_HOME", home+"/.local/state")
	_, err = Admit(t.Context(), Request{Pool: "p", Reserve: mib, Timeout: -1})
	wantError(t, err, ErrQueueTimeout.Error())

	files, _ := filepath.Glob(s.dir + "/*")
	for _, file := range append(files, s.dir, ledger) {
		if info, err := os.Stat(file); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is not private: %v", file, err)
		}
	}
	must(t, holder.Finish(Outcome{}))
	must(t, remove("p"))
	if _, err := os.Stat(ledger); err == nil {
		t.Error("the ledger outlived the last pool")
	}
	must(t, os.Chmod(s.dir, 0o777))
	_, err = Lookup("p")
	wantError(t, err, "open to other users")
}

func TestHistorySurvivesATornLine(t *testing.T) {
	file := fresh(t) + "/" + historyFile
	must(t, os.WriteFile(file, []byte(`{"format":2,"id":"new"}`+"\n"+`{"format":1,"id":"to`), 0o600))
	must(t, admit(t, Request{Pool: "p", ID: "whole"}).Finish(Outcome{Verdict: "ok"}))
	if records, err := History(""); len(records) != 1 || records[0].ID != "whole" {
		t.Errorf("got %+v, %v", records, err)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	dir := fresh(t)
	s, err := findStore()
	must(t, err)
	const writers, each = 4, 400
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() {
			for range each {
				if err := s.record(Record{Cause: strings.Repeat("x", 4<<10)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	must(t, s.record(Record{ID: "last"}))
	for _, name := range []string{historyFile, olderFile} {
		if info, err := os.Stat(dir + "/" + name); err != nil || info.Size() > historyBytes*3/2 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	if records, _ := History(""); len(records) < historyBytes/(5<<10) || records[len(records)-1].ID != "last" {
		t.Errorf("%d records are left", len(records))
	}
}

func TestBrokenHistoryStillFreesTheSlot(t *testing.T) {
	must(t, os.Mkdir(fresh(t)+"/"+historyFile, 0o700))
	wantError(t, admit(t, Request{Pool: "p", Reserve: 100 * mib}).Finish(Outcome{}), "not in the pool's history")
	admit(t, Request{Pool: "p", Reserve: 100 * mib, Timeout: -1})
}
