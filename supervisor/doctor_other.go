//go:build !linux

package supervisor

import (
	"context"
	"runtime"
)

func (c *Cmd) diagnose(context.Context) *Diagnosis {
	d := new(Diagnosis)
	if c.Pool != "" {
		d.Warnings = []string{"no command would start: pools need Linux"}
	} else if (c.Backend == Auto && c.Fallback != Fail) || c.Backend == None {
		d.Backend = None
	}
	for _, backend := range enforcingBackends() {
		d.Backends = append(d.Backends, Checkup{
			Backend: backend, Health: HealthUnavailable,
			Detail: "it needs Linux, and this is " + runtime.GOOS,
			Remedy: "run the agent in a Linux container or virtual machine",
		})
	}
	return d
}
