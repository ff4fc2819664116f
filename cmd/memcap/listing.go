package main

import (
	"encoding/json"
	"os"
)

var (
	jsonFlag = flag{name: "json", help: "print JSON"}
	// poolFlag takes a listing's operand the way that run takes it.
	poolFlag = flag{name: "pool", arg: "NAME", help: "only this pool and those inside it; the same as the operand"}
)

// showListing prints one JSON object, with the version of its form.
func showListing(fields map[string]any) error {
	fields["schema"] = 1
	return json.NewEncoder(os.Stdout).Encode(fields)
}
