package main

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/memcap/memcap/internal/size"
)

// A table lines up its columns, some to the right, which text/tabwriter can do
// only for all or none.
type table struct {
	right  []bool
	widths []int
	rows   [][]string
}

// newTable takes the headings. One that starts with ">" is set to the right.
func newTable(headings ...string) *table {
	t := &table{right: make([]bool, len(headings)), widths: make([]int, len(headings))}
	for i := range headings {
		headings[i], t.right[i] = strings.CutPrefix(headings[i], ">")
	}
	t.add(headings...)
	return t
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cell))
	}
	t.rows = append(t.rows, cells)
}

func (t *table) lines() []string {
	lines := make([]string, len(t.rows))
	for n, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			width := t.widths[i]
			if !t.right[i] {
				width = -width
			}
			fmt.Fprintf(&line, "%*s  ", width, cell)
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

func (t *table) String() string { return strings.Join(t.lines(), "\n") + "\n" }

func valueCell[T any](v *T) string {
	if v == nil {
		return "-"
	}
	return fmt.Sprint(*v)
}

func limitCell(n *int64) string {
	if n == nil {
		return "-"
	}
	return size.Format(*n)
}

// useCell rounds a measured size, which would otherwise often be printed in K.
func useCell(n *int64) string {
	if n == nil || *n < 1<<20 {
		return limitCell(n)
	}
	return size.Format((*n + 1<<19) &^ (1<<20 - 1))
}

func timeCell(d time.Duration) string {
	switch d = max(0, d); {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
