//go:build linux

package supervisor_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/supervisor"
)

func Example() {
	cmd := supervisor.Command("dd", "if=/dev/zero", "of=/dev/null", "bs=256M", "count=1")
	cmd.Limits.Memory = 64 << 20
	cmd.Backend = supervisor.Rlimit // leave this out to get the best there is

	res, err := cmd.Run(context.Background())
	if err != nil {
		log.Fatal(err) // memcap could not do its job
	}
	if res.Verdict == classify.OOM {
		fmt.Println(res.Cause, strings.Fields(res.Hint)[0])
	}
	// Output: limit [OOM]
}

// A tool call: bounded in memory, time and output.
func ExampleResult_AgentText() {
	cmd := supervisor.Command("sh", "-c", "echo three pods are pending")
	cmd.Limits.Memory, cmd.Backend = 512<<20, supervisor.Watch
	cmd.Timeout, cmd.MaxOutput = time.Minute, 32<<10

	res, _ := cmd.Run(context.Background()) // the text tells of an error too
	fmt.Print(res.AgentText())
	// Output: three pods are pending
}

// A shell that outlives the commands that run out of memory in it.
func ExampleCmd_session() {
	cmd := supervisor.Command("sh")
	cmd.Limits.Memory, cmd.Backend, cmd.Session = 32<<20, supervisor.Watch, true
	cmd.Stdin = strings.NewReader("x=kept\ndd if=/dev/zero of=/dev/null bs=128M count=100\necho $x\n")
	cmd.Stdout = os.Stdout
	cmd.OnEvent = func(e supervisor.Event) {
		if e.Kind == supervisor.EventOOM {
			fmt.Println("killed:", e.Victims[0].Name)
		}
	}

	res, err := cmd.Run(context.Background())
	fmt.Println(res.Verdict, err)
	// Output:
	// killed: dd
	// kept
	// ok <nil>
}
