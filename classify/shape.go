package classify

import "strings"

// These tests take a line in lower case, and tell passed-on text from a message.

// isQuoted reports whether the text after before is in quotes or in a pattern.
func isQuoted(before string) bool {
	return strings.Count(before, `"`)%2 == 1 || strings.HasSuffix(before, "'") || strings.HasSuffix(before, "`") || strings.HasSuffix(before, "|") ||
		strings.Count(before, " '") > strings.Count(before, "' ")+strings.Count(before, "':")+strings.Count(before, "',")+strings.Count(before, "')")
}

// isLogRecord reports whether a line starts with a time or with log fields.
func isLogRecord(line string) bool {
	start := line[:min(len(line), 48)]
	for i := 0; i+8 <= len(start); i++ {
		if start[i+2] == ':' && start[i+5] == ':' && isDigit(start[i]) && (i == 0 || start[i-1] != ':') && glob("%:%:%", start[i:i+8]) {
			return true
		}
	}
	return likeAny([]string{"%-%-% *", "[%.%] *", "[ *%.%] *", "*level=*", "{\"*", "error:root:*", "critical:root:*"}, start)
}

// isQuotation reports whether a line passes on a message that is not its own.
func isQuotation(line string) bool {
	line = strings.ToLower(line)
	return isListing(line) || isLogRecord(line)
}

// isListing reports whether a line is from grep, a diff, a list or source code.
func isListing(line string) bool {
	text := strings.TrimLeft(line, " \t")
	if likeAny([]string{"+*", "- *", "-\t*", "> *", "< *", "#*", "//*", "fail: *", "fail *", "--- fail*", "|*", "% |*", "%\t*", "%. *", "%) *",
		"✓*", "✔*", "✕*", "✖*", "✗*", "×*", "●*", "*);", "*{"}, text) ||
		strings.HasPrefix(text, "* ") || strings.HasPrefix(text, "/*") {
		return true
	}
	first, rest, _ := strings.Cut(text, " ")
	if len(first) >= 7 && strings.Trim(first, "0123456789abcdef") == "" { // a commit
		return true
	}
	// An error message has a space after "file:12:", and grep has none.
	name, place, found := strings.Cut(first, ":")
	if !found || place == "" || place[0] == ':' {
		return found && place == "" && glob("%", name)
	}
	if !strings.ContainsAny(name, "./") && !glob("%", name) && !glob("%:*", place) {
		return false
	}
	place = strings.TrimLeft(place, "0123456789:")
	return place != "" && place != "in" || strings.HasPrefix(rest, " ")
}
