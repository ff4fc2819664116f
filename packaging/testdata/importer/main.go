// Importer is built in a module of its own, to use the library as others do.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/memcap/memcap/supervisor"
)

func main() {
	cmd := supervisor.Command("dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1")
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	cmd.Limits.Memory = 32 << 20
	cmd.Backend = supervisor.Rlimit
	cmd.MaxOutput = 4096
	res, err := cmd.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Verdict, res.Cause, res.Hint)
}
