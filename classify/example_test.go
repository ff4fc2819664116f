package classify_test

import (
	"fmt"
	"io"

	"github.com/memcap/memcap/classify"
)

// Output that was captured elsewhere, with both streams in one.
func ExampleJudge() {
	var output classify.Scanner
	_, _ = io.WriteString(&output, "sort: memory exhausted\n0\n")

	f := classify.Judge(classify.Facts{
		ExitCode: 0, // the pipeline's last command succeeded
		Backend:  "rlimit",
		Limit:    64 << 20,
		Stdout:   &output,
		Stderr:   &output,
	})
	fmt.Println(f.Verdict, f.Cause, f.Confidence)
	fmt.Println(f.Evidence[0].Detail)
	// Output:
	// oom limit likely
	// sort: memory exhausted
}

// A long-lived shell gives one hint for each failure.
func ExampleScanner_Reset() {
	var stderr classify.Scanner
	for _, chunk := range []string{
		"runtime: out of memory: cannot allocate 4194304-byte block (79429632 in use)\n",
		"fatal error: out of memory\n",
		"sort: memory exhausted\n",
		"sort: memory exhausted\n",
	} {
		_, _ = io.WriteString(&stderr, chunk)
		fmt.Println(stderr.Found())
		if stderr.Found() {
			stderr.Reset()
		}
	}
	// Output:
	// true
	// false
	// true
	// true
}

func ExampleExcerpts() {
	stdout := classify.NewCapture(64)
	for i := range 1000 {
		_, _ = fmt.Fprintln(stdout, "row", i)
	}
	f := classify.Judge(classify.Facts{})
	out, err := classify.Excerpts(f, 64, stdout, nil)
	fmt.Print(classify.AgentText(f, out, err))
	// Output:
	// row 0
	// row 1
	// row 2
	// [memcap: 7856 bytes cut]
	// row 998
	// row 999
}
