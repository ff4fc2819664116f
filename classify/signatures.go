package classify

import (
	"strings"
	"sync"
)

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
	// harmless: printed on the way to another message, or to recovery.
	harmless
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
	{"go", "runtime: out of memory: cannot allocate %-byte block (0 in use)", reserved, false},
	{"go", "runtime: out of memory: cannot allocate %-byte block (% in use)", refused, false},
	{"go", "fatal error: out of memory", refused, true},
	{"go", "fatal error: out of memory allocating *", refused, false},
	{"go", "fatal error: runtime: out of memory", refused, false},
	{"go", "fatal error: runtime: cannot allocate memory", refused, false},
	{"go", "runtime: failed to create new OS thread (have % already; errno=%)", unmapped, false},
	{"go", "runtime.schedinit()", startingUp, true},
	{"go", "runtime.doInit1(*)", startingUp, true},

	{"v8", "# Fatal * Failed to reserve virtual memory*", reserved, false},
	{"v8", "# Fatal *out of memory*", refused, false},
	{"v8", "# Fatal * OOM in *allocation*", refused, false},
	{"v8", "FATAL ERROR: *heap limit Allocation failed - JavaScript heap out of memory", heapLimit, false},
	{"v8", "FATAL ERROR: *Allocation failed - * out of memory", refused, false},
	{"node:test", "# FATAL ERROR: *heap limit Allocation failed - JavaScript heap out of memory", heapLimit, false},
	{"node:test", "# FATAL ERROR: *Allocation failed - * out of memory", refused, false},
	{"v8", "Error [ERR_WORKER_OUT_OF_MEMORY]: *", heapLimit, false},
	{"v8", "*RangeError: WebAssembly.*: could not allocate memory", reserved, false},
	{"v8", "*RangeError: WebAssembly.*: Out of memory: *", reserved, false},
	{"v8", "*Assertion*uv_thread_create*", unmapped, false},

	{"jvm", "Error occurred during initialization of VM", startingUp, false},
	{"jvm", "Could not reserve enough space for *", reserved, true},
	{"jvm", "Could not allocate compressed class space: *", reserved, true},
	{"jvm", "Could not allocate metaspace: *", reserved, true},
	{"jvm", "# There is insufficient memory for the Java Runtime Environment to continue.", refused, true},

	{"python", "MemoryError", refused, false},
	{"python", "    | MemoryError", refused, false}, // in an exception group
	{"python", "      | MemoryError", refused, false},
	{"python", "Fatal Python error: init_*", startingUp, false},
	{"python", "object repr     : MemoryError()", harmless, false},
	{"python", "object type name: MemoryError", refused, true},
	{"openblas", "OpenBLAS error: Memory allocation still failed*", reserved, false},

	{"c++", "terminate called after throwing an instance of 'std::bad_alloc'", refused, false},
	{"c++", "  what():  std::bad_alloc", refused, true},
	{"c++", "  what():  Resource temporarily unavailable", unmapped, false},
	{"rust", "memory allocation of % bytes failed", refused, false},
	{"rust", "*: TryReserveError { kind: AllocError *", refused, false},
	{"rust", "*: Os { code: 12, kind: OutOfMemory, *", refused, false},
	{"binutils", "*: out of memory allocating % bytes after a total of % bytes", refused, false},
	{"binutils", "*: Fatal error: *: memory exhausted", refused, true},
	{"sanitizer", "==%==ERROR: *Sanitizer failed to allocate 0x*", reserved, false},
	{"valgrind", "--%:%: aspacem *out_of_memory*", harmless, false},
	{"valgrind", "==%== *Valgrind's memory management: out of memory:", reserved, false},
	{"loader", "*: error while loading shared libraries: *: Cannot allocate memory", reserved, false},
	{"loader", "*: failed to map segment from shared object", unmapped, false},
	{"loader", "*: cannot map zero-fill pages*", unmapped, false},
	{"openmp", "libgomp: Thread creation failed: *", unmapped, false},

	{"php", "*Fatal error: *Allowed memory size of % bytes exhausted*", heapLimit, false},
	{"php", "mmap() failed: [12] Cannot allocate memory", harmless, false},
	{"boehm", "GC Warning: Out of Memory! *Returning NULL!", refused, false},
	{"r", "Error: vector memory exhausted (limit reached?)", heapLimit, false},
	{"r", "Error: vector memory limit of * reached*", heapLimit, false},
	{"erlang", "erts_mmap: Failed to create super carrier *", reserved, false},
	{"sbcl", "os_alloc_gc_space(*) failed with ENOMEM", reserved, false},
	{"sbcl", "Can't allocate 0x* bytes for space %", reserved, true},
	{"sbcl", "Heap exhausted during *", heapLimit, false},
	{"ghc", "*: Heap exhausted;", heapLimit, false},
	{"prolog", "ERROR: *Stack limit (*) exceeded", heapLimit, false},
	{"pari", "*: the PARI stack overflows !", heapLimit, false},
	{"lzip", "  *: Not enough memory. Try a * dictionary size.", refused, false},
	{"zstd", "*: Frame requires too much memory for decoding", heapLimit, false},
	{".net", "*: 0x8007000E", reserved, false},
	{".net", "System.OutOfMemoryException*", refused, false},
	{".net", "[ERROR] FATAL UNHANDLED EXCEPTION: System.OutOfMemoryException*", refused, true},

	{"shell", "Killed", killed, false},
	{"shell", "*: line %: *% Killed  *", killed, false},
	{"shell", " *% Killed   *", killed, false},
	{"shell", "[%]* Killed   *", killed, false},
	{"make", "make*: *** [*] Killed", killed, false},
	{"gcc", "*: fatal error: Killed signal terminated program *", killed, false},
	{"gcc", "collect2: fatal error: * terminated with signal 9 [Killed]", killed, false},
	{"go", "*signal: killed", killed, false},
}

// signatureLiterals let a vectorised search spare most lines a pattern match.
var signatureLiterals = sync.OnceValue(func() *[len(signatures)]string {
	var literals [len(signatures)]string
	for i := range signatures {
		literals[i] = longestLiteral(signatures[i].pattern)
	}
	return &literals
})

// recognise returns what a line reports, and the index of its signature or -1.
func recognise(line string) (kind, standing, int) {
	literals, lower := signatureLiterals(), lowerASCII(line)
	record := isLogRecord(lower)
	for i := range signatures {
		// A pattern that starts anywhere would match a quotation too.
		switch sig := &signatures[i]; {
		case !mayStart(sig.pattern, line), sig.pattern[0] == '*' && record:
		case !strings.Contains(line, literals[i]), !glob(sig.pattern, line):
		case sig.kind == harmless:
			return refused, unrelated, -1
		case sig.pattern[0] == '*' && isListing(lower):
		default:
			return sig.kind, known, i
		}
	}
	if record && !mayBeFatal(lower) {
		return refused, unrelated, -1
	}
	k, st := readWording(lower)
	if _, detail, ok := strings.Cut(line, "java.lang.OutOfMemoryError"); ok && st != unrelated {
		k = javaKind(detail)
	}
	return k, st, -1
}

// javaKind reads the text of an OutOfMemoryError, most of which are limits of
// the JVM's own.
func javaKind(detail string) kind {
	switch {
	case strings.Contains(detail, "native thread"):
		return unmapped
	case detail == "", strings.Contains(detail, "Unable to allocate"), strings.Contains(detail, "Map failed"):
		return refused
	}
	return heapLimit
}
