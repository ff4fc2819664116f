package classify

import "testing"

// These lines are written, not recorded: wordings that the corpus lacks.
func TestGeneralRules(t *testing.T) {
	for want, lines := range map[Cause][]string{
		CauseLimit: {
			"LLVM ERROR: out of memory",
			"error: OutOfMemory",
			"ERROR: LoadError: OutOfMemoryError()",
			"Fatal error: exception Out_of_memory",
			"core.exception.OutOfMemoryError@src/core/lifetime.d(126): Memory allocation failed",
			"fatal: Out of memory, malloc failed (tried to allocate 524288001 bytes)",
			"fatal: Out of memory? mmap failed: Cannot allocate memory",
			"bash: fork: Cannot allocate memory",
			"/bin/sh: 1: Cannot fork: Cannot allocate memory",
			"bash: line 1: /usr/bin/ls: Cannot allocate memory",
			"npm ERR! code ENOMEM",
			"Error: spawn ENOMEM",
			"Error: ENOMEM: not enough memory, read",
			"Out of memory in perl:util:safesysmalloc",
			`Out of memory during "large" request for 134221824 bytes, total sbrk() is 1 bytes at -e line 1.`,
			"[hevc @ 0x55d0] Error allocating frame buffer: Cannot allocate memory",
			"2024/03/01 10:00:00 mmap: cannot allocate memory",
			"panic: mmap: cannot allocate memory",
			"tool: failed to allocate 4096 bytes",
			"Unable to allocate memory for the index",
			"indexer: ran out of memory while sorting",
			"The compiler ran out of memory.",
			"malloc failed",
			"xrealloc: realloc() failed",
			"Error: Insufficient memory",
			"Memory exhausted--use C-x s then exit and restart Emacs",
			"pyarrow.lib.ArrowMemoryError: realloc of size 1073741824 failed",
			"MemoryError: std::bad_alloc",
			"RuntimeError: [enforce fail at alloc_cpu.cpp:117] data. DefaultCPUAllocator: can't allocate memory: you tried to allocate 4 bytes.",
			"script.rb:3:in `*': failed to allocate memory (NoMemoryError)",
			"PHP Fatal error:  Out of memory (allocated 2097152 bytes) (tried to allocate 268435488 bytes) in x.php on line 1",
			"lua: test.lua:3: not enough memory",
			"./test: out of memory",
			"Fehler beim Öffnen: Cannot allocate memory",
		},
		CauseAddressSpace: {
			"runtime/cgo: pthread_create failed: Resource temporarily unavailable",
			"OpenBLAS blas_thread_init: pthread_create failed for thread 1 of 2: Resource temporarily unavailable",
			`Exception in thread "main" java.lang.OutOfMemoryError: unable to create native thread: possibly out of memory or process/resource limits reached`,
			"fatal: unable to create thread: Resource temporarily unavailable",
		},
		CauseRuntime: {
			`Exception in thread "Test worker" java.lang.OutOfMemoryError: GC overhead limit exceeded`,
			"Caused by: java.lang.OutOfMemoryError: Java heap space",
			"[ERROR] java.lang.OutOfMemoryError: Java heap space -> [Help 1]",
			"Error: memory limit exceeded",
		},
		"": {
			"Reason: OOMKilled",
			"      Reason:       OOMKilled",
			"FAIL: test_MemoryError (tests.Suite.test_MemoryError)",
			"FAILED tests/test_x.py::test_MemoryError - AssertionError",
			"--- FAIL: TestOutOfMemory (0.00s)",
			"test alloc::out_of_memory ... FAILED",
			"not ok 3 - reports: out of memory",
			"ERROR: test_out_of_memory",
			"AssertionError: out of memory",
			"warning: out of memory, using the slow path",
			"usage: tool [--oom]  exit when out of memory",
			"Error: out of memory handling is not implemented",
			"Error: no out of memory events",
			"error: not out of memory, the disk is full",
			"Checked 12 pods: 0 out of memory",
			"out of memory: 0",
			"MemoryError: 3 occurrences",
			"Searching for MemoryError",
			"pattern: Cannot allocate memory|out of memory",
			"The pod was killed because it ran out of memory.",
			"Error: container app ran out of memory",
			"Error from server: out of memory",
			"2024-03-01T10:00:00Z ERROR out of memory",
			"Mar  1 10:00:00 web kernel: Out of memory: Killed process 1 (x)",
			"E0301 10:00:00.123456       1 main.go:12] out of memory",
			"src/alloc.c:12:    die(\"out of memory\");",
			"notes.txt:fatal error: out of memory",
			"[GC (Allocation Failure) 512K->12K(1024K)]",
			"error: port allocation failed",
			"error: cannot allocate a pseudo-terminal",
			"x.cc:3:5: error: cannot allocate an object of abstract type 'A'",
			"error: no memory limit is set",
			"Killed 3 processes",
			"[main 2d995cf] parser: out of memory on large input",
			"1m    Failed     pod/web   Error: fork/exec /app: cannot allocate memory",
			"FAILED t.py::test_kind[1-out of memory] - AssertionError",
			"Error: query returned status code 503: out of memory",
			"ERROR: out of memory (SQLSTATE 53200)",
			"redis.exceptions.ResponseError: out of memory",
			"Error: unknown command: out of memory",
		},
	} {
		for _, line := range lines {
			if f := judgeStderr(scan(line + "\n")); f.Cause != want {
				t.Errorf("%q: cause %q, want %q", line, f.Cause, want)
			}
		}
	}
}

func TestV8BlamesItsHeapForTheAddressSpace(t *testing.T) {
	const message = "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory\n"
	for want, command := range map[Cause][]string{CauseLimit: {"node"}, CauseRuntime: {"node", "--max_old_space_size=16"}} {
		if f := Judge(Facts{Command: command, Signal: 6, Backend: "rlimit", Limit: 800 * mib, Stderr: scan(message)}); f.Cause != want {
			t.Errorf("%v: %s, want %s", command, f.Cause, want)
		}
	}
}
