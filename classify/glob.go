package classify

import "strings"

// glob matches all of text against a pattern, in which * is any text and % is a
// number.
func glob[T string | []byte](pattern string, text T) bool {
	if last := pattern[max(0, len(pattern)-1):]; last != "*" && last != "%" && last != "" &&
		(len(text) == 0 || text[len(text)-1] != last[0]) {
		return false
	}
	// On a mismatch only the latest star takes more text, so time is bounded
	// by the product of the lengths.
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			star, resume = p, t
		case p < len(pattern) && pattern[p] == '%' && isDigit(text[t]):
			for p++; t < len(text) && isDigit(text[t]); {
				t++
			}
		case p < len(pattern) && pattern[p] == text[t]:
			p, t = p+1, t+1
		case star == len(pattern):
			return true
		case star >= 0:
			resume++
			for c := pattern[star]; c != '%' && resume < len(text) && text[resume] != c; {
				resume++
			}
			p, t = star, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func likeAny[T string | []byte](patterns []string, text T) bool {
	for _, p := range patterns {
		if mayStart(p, text) && glob(p, text) {
			return true
		}
	}
	return false
}

// mayStart refuses most patterns by their first byte, at less cost than a call.
func mayStart[T string | []byte](pattern string, text T) bool {
	return pattern == "" || len(text) == 0 || pattern[0] == text[0] || pattern[0] == '*' || pattern[0] == '%'
}

// longestLiteral returns the longest text that every match of a pattern holds.
func longestLiteral(pattern string) string {
	var longest string
	for part := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r == '*' || r == '%' }) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return longest
}
