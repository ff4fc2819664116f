package classify

import (
	"slices"
	"strings"
)

// among reports whether a word is in a list that has a space on each side of
// each word. Such lists are constants, and cost nothing at start-up.
func among(list, word string) bool {
	return word != "" && strings.Contains(list, " "+word+" ")
}

func anyAmong(list string, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return among(list, w) })
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// wordsOf splits text at spaces and punctuation. A path stays one word.
func wordsOf(text string) []string {
	var words []string
	start := 0
	for i := 0; i <= len(text); i++ {
		if i < len(text) && !endsWord(text[i]) {
			continue
		}
		if i > start {
			if words == nil {
				words = make([]string, 0, 8)
			}
			words = append(words, strings.TrimRight(text[start:i], "."))
		}
		start = i + 1
	}
	return words
}

func endsWord(c byte) bool {
	switch c {
	case ' ', '\t', ':', ',', ';', '!', '?', '(', ')', '[', ']', '{', '}', '<', '>', '=', '*', '"', '|':
		return true
	}
	return false
}
