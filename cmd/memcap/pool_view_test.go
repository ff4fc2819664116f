package main

import (
	"strings"
	"testing"

	"github.com/memcap/memcap/supervisor"
)

func TestMetricsEscapeLabels(t *testing.T) {
	text := metricsText([]supervisor.Pool{{Name: "a", Units: []supervisor.PoolUnit{{Name: "x\\x2d\"\ny", Use: 7}}}})
	if want := `memcap_unit_use_bytes{pool="a",unit="x\\x2d\"\ny"} 7` + "\n"; !strings.Contains(text, want) {
		t.Errorf("no line %q in:\n%s", want, text)
	}
}

func TestPoolBar(t *testing.T) {
	for _, c := range []struct {
		use, reserved int64
		want          string
	}{
		{0, 0, "[..........]"},
		{1, 0, "[#.........]"},
		{30, 50, "[###==.....]"},
		{50, 30, "[#####.....]"},
		{170, 200, "[##########]"},
	} {
		if got := poolBar(supervisor.Pool{Limit: 100, Use: c.use, Reserved: c.reserved}, 10); got != c.want {
			t.Errorf("%d used and %d reserved: got %s, want %s", c.use, c.reserved, got, c.want)
		}
	}
}

func TestTopFrameFitsTheScreen(t *testing.T) {
	got := topFrame([]string{strings.Repeat("é", 30), "b", "c", "d"}, 20, 3)
	if want := "\x1b[H" + strings.Repeat("é", 19) + "\x1b[K\r\nb\x1b[K\r\nand 2 more lines\x1b[K\x1b[J"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
