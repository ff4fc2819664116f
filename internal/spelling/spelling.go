// Package spelling finds the known word that a mistyped one stands for.
package spelling

import "strings"

// Nearest returns the known word closest to word, and whether it is close
// enough to be what was meant. Letter case is ignored.
func Nearest(word string, known []string) (nearest string, likely bool) {
	word = strings.ToLower(word[:min(len(word), 64)])
	best := -1
	for _, k := range known {
		lower := strings.ToLower(k)
		// In half edits, so that "memory_limit" and "mem" find "memory" unless a
		// word is one slip away.
		cost := 2 * Distance(word, lower)
		switch {
		case min(len(word), len(lower)) < 3:
		case strings.HasPrefix(word, lower) || strings.HasPrefix(lower, word):
			cost = min(cost, 3)
		case strings.Contains(word, lower) || strings.Contains(lower, word):
			cost = min(cost, 4)
		}
		if best < 0 || cost < best {
			nearest, best = k, cost
		}
	}
	return nearest, best >= 0 && best <= min(4, len(word))
}

// Distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func Distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := last[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], before[j-2]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}

// List joins words as "a, b or c".
func List(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}
