package cgroup

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/backend"
	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/pool"
)

// cpuPeriod is the kernel's default, in microseconds, and minQuota its least.
const (
	cpuPeriod = 100_000
	minQuota  = 1000
)

// Make creates the run's cgroup in parent, sets its limits and reads them back.
func Make(parent string, req *backend.Request) (*backend.Setup, error) {
	return create(parent, nil, req)
}

// create is Make, with the cgroups of the pools in between.
func create(parent string, pools []pool.Level, req *backend.Request) (*backend.Setup, error) {
	setup := &backend.Setup{Cgroup: parent, Memory: req.Memory}
	for _, level := range pools {
		setup.Cgroup += "/" + pool.CgroupName(level.Name)
	}
	setup.Cgroup += "/" + req.RunName()
	resources := toResources(req)
	setup.Warnings = dropUnavailable(parent, resources)
	if err := req.Claim(setup.Cgroup); err != nil {
		return nil, err
	}
	// NewManager would adopt an existing cgroup, with its old counters.
	var err error
	if len(pools) == 0 {
		err = os.Mkdir(setup.Cgroup, 0o755)
	} else {
		controllers := "+" + strings.Join(resources.EnabledControllers(), " +")
		if err = cgroupfs.Write(parent, "cgroup.subtree_control", controllers); err == nil {
			err = enterPools(parent, pools, req.RunName(), controllers)
		}
	}
	if err == nil {
		if err = limit(setup, req, resources); err != nil {
			_ = unix.Rmdir(setup.Cgroup)
		}
	}
	if err != nil {
		return nil, backend.Refuse("check that the cgroup is delegated, holds no process, and is below cgroup.max.descendants",
			"can't make a cgroup in %s: %v", parent, err)
	}
	return setup, nil
}

func dropUnavailable(parent string, resources *cgroup2.Resources) (warnings []string) {
	if resources.Pids == nil && resources.CPU == nil {
		return nil
	}
	available, _ := cgroupfs.Words(parent, "cgroup.controllers")
	if resources.Pids != nil && !slices.Contains(available, "pids") {
		resources.Pids = nil
		warnings = append(warnings, "TasksMax is not in force: the pids controller is not delegated")
	}
	if resources.CPU != nil && !slices.Contains(available, "cpu") {
		resources.CPU = nil
		warnings = append(warnings, "CPUQuota and CPUWeight are not in force: the cpu controller is not delegated")
	}
	return warnings
}

func limit(setup *backend.Setup, req *backend.Request, resources *cgroup2.Resources) error {
	// With the parent as the mount point, NewManager enables controllers there and
	// in no ancestor.
	manager, err := cgroup2.NewManager(path.Dir(setup.Cgroup), "/"+req.RunName(), resources)
	if err != nil {
		return err
	}
	// Swap comes apart, since its file is absent without swap accounting.
	if req.Swap >= 0 {
		err := manager.Update(&cgroup2.Resources{Memory: &cgroup2.Memory{Swap: &req.Swap}})
		if err != nil && hasSwap() {
			setup.Warnings = append(setup.Warnings, "swap is not limited: the kernel does not account for it (boot with swapaccount=1)")
		}
	}
	// The kernel rounds down to pages.
	if got, ok := cgroupfs.Int(setup.Cgroup, "memory.max"); req.Memory > 0 &&
		(!ok || got > req.Memory || got <= req.Memory-int64(os.Getpagesize())) {
		return fmt.Errorf("memory.max does not read back as %d", req.Memory)
	}
	return nil
}

func toResources(req *backend.Request) *cgroup2.Resources {
	spec := &specs.LinuxResources{Memory: &specs.LinuxMemory{}}
	if req.Memory > 0 {
		spec.Memory.Limit = &req.Memory
	}
	if req.Tasks > 0 {
		spec.Pids = &specs.LinuxPids{Limit: &req.Tasks}
	}
	if req.CPUQuota > 0 || req.CPUWeight > 0 {
		spec.CPU = &specs.LinuxCPU{}
	}
	if req.CPUQuota > 0 {
		// As systemd does, stretch the period if the quota would be too short.
		period := min(max(cpuPeriod, minQuota*1e6/req.CPUQuota), 1e6)
		spec.CPU.Period, spec.CPU.Quota = new(uint64(period)), new(max(req.CPUQuota*period/1e6, minQuota))
	}
	// The rest has no name in the spec, or only one of cgroup v1.
	resources := cgroup2.ToResources(spec)
	resources.Memory.OOMGroup = &req.GroupKill
	if req.MemoryHigh > 0 {
		resources.Memory.High = &req.MemoryHigh
	}
	if req.CPUWeight > 0 {
		resources.CPU.Weight = new(uint64(req.CPUWeight))
	}
	return resources
}

func hasSwap() bool {
	var info unix.Sysinfo_t
	return unix.Sysinfo(&info) != nil || info.Totalswap > 0
}
