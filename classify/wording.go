package classify

import (
	"slices"
	"strings"
)

// The general rules read a line of a program that has no signature. They ask
// for a phrase that names a failed allocation, in a clause of its own, in a line
// shaped like an error message and not like a log, a listing or source code.

// A form says what must surround a phrase.
type form uint8

const (
	clause     form = iota // complete in itself
	identifier             // the end of an error's name
	verb                   // needs a negation before it and memory as its object
)

var phrases = [...]struct {
	text string
	form form
	kind kind
}{
	{"cannot allocate memory", clause, refused},
	{"out of memory", clause, refused},
	{"out-of-memory", clause, refused},
	{"out of virtual memory", clause, refused},
	{"out of dynamic memory", clause, refused},
	{"out of heap memory", clause, refused},
	{"out of heap space", clause, refused},
	{"memory exhausted", clause, refused},
	{"memory full", clause, refused},
	{"exhausted memory", clause, refused},
	{"not enough memory", clause, refused},
	{"enough memory", verb, refused},
	{"insufficient memory", clause, refused},
	{"no memory", clause, refused},
	{"no more memory", clause, refused},
	{"allocation failed", clause, refused},
	{"allocation failure", clause, refused},
	{"allocation error", clause, refused},
	{"memory allocation problem", clause, refused},
	{"error allocating", verb, refused},
	{"alloc failed", identifier, refused},
	{"alloc: failed", identifier, refused},
	{"alloc failure", identifier, refused},
	{"alloc error", identifier, refused},
	{"alloc() failed", identifier, refused},
	{"memoryerror", identifier, refused},
	{"outofmemory", identifier, refused},
	{"out_of_memory", identifier, refused},
	{"bad_alloc", identifier, refused},
	{"enomem", identifier, refused},
	{"allocate", verb, refused},
	{"alloc", verb, refused},
	{"malloc", verb, refused},
	{"realloc", verb, refused},
	{"memory usage limit reached", clause, heapLimit},
	{"memory limit exceeded", clause, heapLimit},
	{"memory limit reached", clause, heapLimit},
	{"create thread", verb, unmapped},
	{"create new thread", verb, unmapped},
	{"start new thread", verb, unmapped},
	{"spawn thread", verb, unmapped},
	{"pthread_create failed", clause, unmapped},
	{"pthread_create() failed", clause, unmapped},
}

// Word lists, each word between spaces.
const (
	// fillers may stand before the phrase in its clause.
	fillers = " error fatal err critical panic abort aborted sorry internal runtime uncaught unhandled exception ran run has is " +
		"there the a an due to because of with virtual system process program heap memory buffer array dynamic code errno " +
		"terminating aborting exiting caused by failed "
	// alarms show that a line reports an error.
	alarms = " error fatal err critical panic abort aborted aborting exception failed failure cannot unable "
	// followers may come straight after the phrase.
	followers = " allocating while when for in at on during trying reading from near with error exception condition " +
		"occurred available left by requesting requested to after aborting exiting "
	// doubts, anywhere before the phrase, show that the line only speaks of a
	// failure: as advice, in a test, in code, or as another machine's.
	doubts = " warning warn info debug notice trace note hint usage todo if whether may might avoid prevent fix fixed fixes " +
		"test tests testing pass passed ok skip skipped assert assertion assertionerror expected expect want should handles simulated " +
		"raise raises except throw catch return #error " +
		"server remote upstream rpc http response pod pods container nodes reason message was were previous last " +
		"echo printf puts unbound undefined undeclared unknown unrecognized unrecognised invalid missing such exist found " +
		"cuda gpu hip vulkan vram "
	// namers show that a phrase of one word is the name of something.
	namers = " symbol variable field attribute module class identifier key name named target file directory branch find "
	// reprieves, anywhere after it, show that the program went on, or that the
	// phrase was the name of something.
	reprieves = " retry retrying recovered falling fallback continuing ignored ignoring passed ok skipped undeclared undefined "
	negations = " cannot can't cant couldn't not unable failed failure "
	objects   = " memory mem byte bytes kb mb gb kib mib gib buffer buffers heap vector array string stack table space "
)

// readWording applies the general rules to a line in lower case.
func readWording(line string) (kind, standing) {
	if rest, ok := strings.CutPrefix(line, "e   "); ok { // pytest's margin
		line = strings.TrimLeft(rest, " ")
	}
	if isListing(line) {
		return refused, unrelated
	}
	k, best := refused, unrelated
	for n := range phrases {
		p := &phrases[n]
		first := strings.Index(line, p.text)
		if first < 0 {
			continue
		}
		for _, i := range slices.Compact([]int{first, strings.LastIndex(line, p.text)}) {
			if st := weigh(line[:i], p.text, line[i+len(p.text):], p.form); st > best {
				k, best = p.kind, st
			}
			if best == worded {
				return k, best
			}
		}
	}
	return k, best
}

// weigh judges one phrase by the text before and after it.
func weigh(before, phrase, after string, f form) standing {
	var ok bool
	switch f {
	case identifier:
		whole := before + phrase + after
		before, after, ok = asIdentifier(before, after)
		// A bare name is a file's, or an echo of source code.
		ok = ok && strings.ContainsAny(whole, " .:")
	case verb:
		before, ok = asVerb(before, phrase, after)
	default:
		ok = !endsInWord(before) && ownsClause(before, phrase)
	}
	if i := strings.LastIndex(before, `exception in thread "`); i >= 0 { // a thread's name says nothing
		_, before, _ = strings.Cut(before[i+len(`exception in thread "`):], `" `)
	}
	earlier := wordsOf(before)
	if !ok || f != verb && !endsClause(after) || anyAmong(doubts, earlier) || isRelayed(before) || isTableRow(before) ||
		anyAmong(reprieves, wordsOf(after)) || endsInOtherError(after) || before == "" && isTally(after) {
		return unrelated
	}
	if !strings.Contains(phrase, " ") && f != verb && anyAmong(namers, earlier) {
		return unrelated
	}
	if isLogRecord(before) {
		// Programs log failures that they outlive, and other programs' too.
		if anyAmong(" fatal panic ", earlier) || phrase == "cannot allocate memory" && strings.HasSuffix(before, ": ") {
			return logged
		}
		return unrelated
	}
	lead := wordsOf(lastClause(before))
	plain := !slices.ContainsFunc(lead, func(w string) bool { return !among(fillers, w) })
	switch {
	case isQuoted(before), len(lead) > 0 && among(" no not without never ", lead[len(lead)-1]):
		return unrelated
	case before != "" && (before[0] == ' ' || before[0] == '\t'):
		if plain {
			return logged
		}
	case plain, len(lead) <= 5 && anyAmong(alarms, earlier):
		return worded
	case len(lead) <= 3 && among(" ran run ", lead[len(lead)-1]):
		return worded
	case len(lead) == 1:
		return logged
	}
	return unrelated
}

// ownsClause rules out the allocation of something other than memory.
func ownsClause(before, phrase string) bool {
	lead := wordsOf(lastClause(before))
	if !strings.HasPrefix(phrase, "allocation") {
		return true
	}
	if len(lead) == 0 {
		return strings.HasSuffix(before, "alloc: ") || strings.Contains(before, "memory")
	}
	return anyAmong(objects, lead)
}

// asIdentifier widens a phrase to the qualified name that it is part of.
func asIdentifier(before, after string) (string, string, bool) {
	rest := before
	for endsInWord(rest) || strings.HasSuffix(rest, ".") || strings.HasSuffix(rest, "::") {
		rest = strings.TrimSuffix(rest, ":")
		rest = rest[:len(rest)-1]
	}
	name := before[len(rest):]
	after = strings.TrimPrefix(strings.TrimPrefix(after, "error"), "exception")
	return rest, after, !strings.Contains(name, "test") && !strings.Contains(name, "cuda") && !strings.Contains(name, "torch")
}

// asVerb checks for "could not allocate 12 bytes" and its like, and returns the
// text before the negation.
func asVerb(before, phrase, after string) (string, bool) {
	if strings.Contains(phrase, "alloc") {
		object, _, _ := strings.Cut(after, ": ")
		words := wordsOf(object)
		sized := len(words) > 0 && (isSize(words[0]) || strings.HasSuffix(words[0], "bytes"))
		if !strings.HasPrefix(after, " ") || strings.Contains(object, "|") ||
			!sized && !anyAmong(objects, words) || anyAmong(" ip address port disk device gpu was were is are means ", words) {
			return "", false
		}
		if phrase == "error allocating" {
			return before, true
		}
	}
	if strings.HasSuffix(phrase, "thread") && strings.Contains(after, "not permitted") {
		return "", false
	}
	// The negation is at most three words back: "failed to re-allocate".
	rest := before
	for range 4 {
		rest = strings.TrimRight(rest, " ")
		start := strings.LastIndexAny(rest, " (:") + 1
		word := rest[start:]
		if rest = rest[:start]; among(negations, word) {
			for _, helper := range [...]string{"could ", "can ", "did "} {
				rest = strings.TrimSuffix(rest, helper)
			}
			return rest, true
		}
	}
	return "", false
}

// isSize reports whether a word is a number with a unit of memory, or one too
// large to count anything else.
func isSize(word string) bool {
	unit := strings.TrimLeft(word, "+0123456789.")
	digits := len(word) - len(unit)
	return digits > 0 && among(" b k m g kb mb gb kib mib gib -byte ", unit) || unit == "" && digits >= 6
}

func endsInWord(text string) bool {
	if text == "" {
		return false
	}
	c := text[len(text)-1]
	return 'a' <= c && c <= 'z' || isDigit(c) || c == '_'
}

func lastClause(text string) string {
	start := strings.LastIndexAny(text, ":,;!()[]*") + 1
	for _, separator := range [...]string{". ", "- "} {
		if i := strings.LastIndex(text, separator); i >= start {
			start = i + len(separator)
		}
	}
	return text[start:]
}

// endsClause reports whether what follows a phrase leaves its meaning alone.
func endsClause(after string) bool {
	switch {
	case after == "":
		return true
	case after[0] == '.':
		return len(after) == 1 || after[1] == ' ' || after[1] == '.'
	case after[0] != ' ':
		return strings.IndexByte(`:,;!()]"`, after[0]) >= 0 || strings.HasPrefix(after, "--")
	}
	next := strings.TrimLeft(after, " ")
	words := wordsOf(next)
	return len(words) == 0 || strings.IndexByte("([-`'\"", next[0]) >= 0 || among(followers, words[0])
}

// endsInOtherError catches a phrase that was a file's or a command's name.
func endsInOtherError(after string) bool {
	return containsAny(after, "no such file", "not found", "permission denied", "is a directory", "syntax error",
		"no space left", "sqlstate") || glob("*kill* process %*", after)
}

// isTally reports whether a phrase is followed by how often it was seen.
func isTally(after string) bool {
	words := wordsOf(after)
	return glob(": %*", after) && glob("%", words[0]) && !isSize(words[0]) && len(words) <= 2 && !anyAmong(objects, words)
}
