package classify

import "strings"

var phrases = [...]string{"out of memory", "cannot allocate memory", "memory exhausted", "not enough memory"}

// readWording applies the general rules to a line that has no signature.
func readWording(line string) (kind, standing) {
	line = strings.TrimRight(strings.ToLower(line), ".!")
	for _, phrase := range phrases {
		if line == phrase || strings.HasSuffix(line, ": "+phrase) {
			return refused, worded
		}
	}
	return refused, unrelated
}
