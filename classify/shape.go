package classify

import (
	"encoding/binary"
	"strings"
)

// These tests take a line in lower case, and tell passed-on text from a message.

// lowerASCII is several times faster than strings.ToLower, and the rules are ASCII.
func lowerASCII(line string) string {
	const ones = 0x0101010101010101
	text := append(append(make([]byte, 0, 256), line...), "padding"...)
	for i := 0; i < len(line); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		low := word & (0x7f * ones)
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & (0x80 * ones)
		binary.LittleEndian.PutUint64(text[i:], word|upper>>2)
	}
	return string(text[:len(line)])
}

// isQuoted reports whether the text after before is in quotes or in a pattern.
func isQuoted(before string) bool {
	return strings.Count(before, `"`)%2 == 1 || strings.HasSuffix(before, "'") || strings.HasSuffix(before, "`") || strings.HasSuffix(before, "|") ||
		glob("*::test*[*", before) && strings.LastIndex(before, "[") > strings.LastIndex(before, "]") || // a test's parameters
		strings.Count(before, " '") > strings.Count(before, "' ")+strings.Count(before, "':")+strings.Count(before, "',")+strings.Count(before, "')")
}

// isRelayed reports whether the text after before is a server's answer.
func isRelayed(before string) bool {
	return containsAny(before, "etcdserver: ", "sqlstate", "(error) ", "responseerror", "replyerror", "httperror", "apierror") ||
		strings.Contains(before, "5") &&
			likeAny([]string{"*status 5%*", "*status: 5%*", "*code 5%*", "*code: 5%*", "*error 5%: *", "*error: 5%*", "*(5%)*"}, before)
}

// isTableRow reports whether before holds padded columns.
func isTableRow(before string) bool {
	_, rest, _ := strings.Cut(strings.TrimLeft(before, " "), "   ")
	return strings.Contains(strings.TrimLeft(rest, " "), "   ")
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

// mayBeFatal spares the general rules the log records that they would refuse.
func mayBeFatal(record string) bool {
	return containsAny(record, "fatal", "panic", "cannot allocate memory")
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
	if isCommit(first) {
		return true
	}
	if label, _, ok := strings.Cut(rest, "] "); ok && text[0] == '[' && isCommit(label[strings.LastIndexByte(label, ' ')+1:]) {
		return true // git commit's summary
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

func isCommit(word string) bool {
	return len(word) >= 7 && strings.Trim(word, "0123456789abcdef") == ""
}
