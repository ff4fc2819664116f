// Usage: hog MEBIBYTES [CHUNK-MEBIBYTES]
package main

import (
	"bytes"
	"os"
	"strconv"
)

func main() {
	total, _ := strconv.Atoi(os.Args[1])
	chunk := 1
	if len(os.Args) > 2 {
		chunk, _ = strconv.Atoi(os.Args[2])
	}
	var kept [][]byte
	for len(kept)*chunk < total {
		kept = append(kept, bytes.Repeat([]byte{1}, chunk<<20))
	}
}
