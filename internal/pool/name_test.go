package pool

import (
	"slices"
	"strings"
	"testing"
)

func TestCheckName(t *testing.T) {
	for _, name := range []string{"a", "agents/alice", "A-1/b_2/c.3", "1/2/3/4/5/6", strings.Repeat("x", maxName)} {
		if err := CheckName(name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range []string{
		"", "/", "/a", "a/", "a//b", ".", "..", "a/../b", "a/.", "-a", "a b", "a\nb", "a\x00", "a\x1b[2J", `a\x2db`,
		"é", "a@b", "a%n", "1/2/3/4/5/6/7", strings.Repeat("x", maxName+1),
	} {
		if err := CheckName(name); err == nil || printable(err.Error(), 1000) != err.Error() {
			t.Errorf("%q: got %q, want a printable error", name, err)
		}
	}
}

func TestSliceNamesAreDistinctAndFit(t *testing.T) {
	if a, b := SliceName("a-b"), SliceName("a/b"); a != `memcap-a\x2db.slice` || b != "memcap-a-b.slice" {
		t.Errorf("got %s and %s", a, b)
	}
	if name := SliceName("a" + strings.Repeat("-", maxName-1)); len(name) > 255 {
		t.Errorf("the longest slice name has %d bytes", len(name))
	}
}

func TestPlaces(t *testing.T) {
	for dir, want := range map[string][]Place{
		"":                       nil,
		"/c/memcap-k3v9x2.scope": nil,
		"/c/memcap.pool.a/memcap.pool.b-c/memcap-id": {
			{"a", "/c/memcap.pool.a"}, {"a/b-c", "/c/memcap.pool.a/memcap.pool.b-c"},
		},
		`/memcap.slice/memcap-a.slice/memcap-a-b\x2dc.slice/x.service/memcap.pool.own/memcap-id`: {
			{"a", "/memcap.slice/memcap-a.slice"},
			{"a/b-c", `/memcap.slice/memcap-a.slice/memcap-a-b\x2dc.slice`},
			{"own", `/memcap.slice/memcap-a.slice/memcap-a-b\x2dc.slice/x.service/memcap.pool.own`},
		},
	} {
		if got := Places(dir); !slices.Equal(got, want) {
			t.Errorf("Places(%q) = %v, want %v", dir, got, want)
		}
	}
}

func TestProgramName(t *testing.T) {
	for word, want := range map[string]string{
		"/usr/bin/kubectl":               "kubectl",
		"curl https://host/secret":       "curl",
		"TOKEN=secret curl":              "TOKEN",
		"./a\x1b[2J\x07\u009b\u202e\xff": "a?[2J????",
		"x" + strings.Repeat("é", 100):   "x" + strings.Repeat("é", 31),
	} {
		if got := programName(word); got != want {
			t.Errorf("programName(%q) = %q, want %q", word, got, want)
		}
	}
}
