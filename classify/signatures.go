package classify

import "strings"

// A kind is what a message says went wrong.
type kind uint8

const (
	// refused: an allocation failed.
	refused kind = iota
	// reserved: a reservation of address space failed.
	reserved
	// unmapped: a library or a thread's stack could not be mapped. Other
	// limits give the same words, so it counts only under RLIMIT_AS.
	unmapped
	// heapLimit: the program reached a limit of its own.
	heapLimit
	// killed: a parent says that its child got SIGKILL.
	killed
	// startingUp proves nothing alone. It places a failure before main.
	startingUp
	kinds
)

// A standing is how surely a line is a program's report of its own failure.
type standing uint8

const (
	unrelated standing = iota
	// logged: the right words, in a log record or among other text.
	logged
	// worded: the right words, in the shape of an error message.
	worded
	// known: a signature.
	known
)

// A signature is a message that the general rules of wording.go would miss or
// misread.
type signature struct {
	program string
	// pattern matches a whole line. In it * is any text and % is a number.
	pattern string
	kind    kind
	// sequel marks a line that can follow another of the same crash report.
	sequel bool
}

// The first signature that matches a line applies.
var signatures = [...]signature{
	{"go", "fatal error: failed to reserve page summary memory", reserved, false},
	{"go", "runtime: out of memory: cannot allocate %-byte block (% in use)", refused, false},
	{"go", "fatal error: out of memory*", refused, true},
	{"go", "fatal error: runtime: out of memory", refused, false},
	{"go", "fatal error: runtime: cannot allocate memory", refused, false},
	{"go", "runtime/cgo: pthread_create failed: Resource temporarily unavailable", unmapped, false},
	{"go", "runtime.schedinit()", startingUp, true},
	{"v8", "# Fatal process * Failed to reserve virtual memory*", reserved, false},
	{"v8", "FATAL ERROR: *heap limit Allocation failed - JavaScript heap out of memory", heapLimit, false},
	{"v8", "FATAL ERROR: *Allocation failed - * out of memory", refused, false},
	{"jvm", "Could not reserve enough space for *", reserved, false},
	{"jvm", "Could not allocate compressed class space: *", reserved, false},
	{"jvm", "Exception in thread * java.lang.OutOfMemoryError: Java heap space*", heapLimit, false},
	{"jvm", "# There is insufficient memory for the Java Runtime Environment to continue.", refused, true},
	{"loader", "*: failed to map segment from shared object", unmapped, false},
	{"python", "MemoryError", refused, false},
	{"c++", "terminate called after throwing an instance of 'std::bad_alloc'", refused, false},
	{"c++", "  what():  std::bad_alloc", refused, true},
	{"rust", "memory allocation of % bytes failed", refused, false},
	{"shell", "Killed", killed, false},
	{"shell", "*: line %: *% Killed  *", killed, false},
}

// triggers admit a line to matching, in either letter case. Every signature and
// every phrase holds one. The first seven bytes decide the scanner's speed, so
// each starts where its text is rare.
var triggers = [...]string{
	"of memory", "memoryerror", "memory exhausted", "memory alloc", "ent memory", "ugh memory",
	"t allocate", "o allocate", "bad_alloc", "t reserve", "o reserve", "map segment",
	"pthread_create", "schedinit", "killed\n", "killed\r", "killed ", "g of the above exc",
}

// recognise returns what a line reports, and the index of its signature or -1.
func recognise(line string) (kind, standing, int) {
	for i := range signatures {
		if glob(signatures[i].pattern, line) {
			return signatures[i].kind, known, i
		}
	}
	k, st := readWording(line)
	return k, st, -1
}

// glob matches all of text against a signature's pattern.
func glob[T string | []byte](pattern string, text T) bool {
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
		case star >= 0:
			resume++
			p, t = star, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
