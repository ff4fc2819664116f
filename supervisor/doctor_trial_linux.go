package supervisor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/classify"
	"github.com/memcap/memcap/internal/size"
)

const (
	trialLimit = 16 << 20
	trialSize  = 32 << 20
	// trialSpace is the trial's RLIMIT_AS. Under one as low as its ceiling a Go
	// program can't start, which would prove nothing.
	trialSpace = 16 << 30
	// trialPatience is how long the trial holds its memory for the watch to notice.
	trialPatience = 1500 * time.Millisecond

	// trialFlag, followed by a step, turns any program that links this package
	// into the trial.
	trialFlag    = "--memcap-doctor-trial"
	stepIdle     = "idle"
	stepAllocate = "allocate"
	// trialRefused is printed if RLIMIT_AS held.
	trialRefused = "reservation refused\n"
)

// The trial runs before the host's main, as the keeper does, so that it needs
// no other program in the image.
func init() {
	if len(os.Args) != 3 || os.Args[1] != trialFlag {
		return
	}
	if os.Args[2] == stepAllocate {
		os.Exit(trialAllocate())
	}
	os.Exit(0)
}

func trialAllocate() int {
	const anonymous = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	// A mapping that can't be accessed costs no memory: only RLIMIT_AS refuses it.
	space := int64(trialSpace)
	if _, err := unix.Mmap(-1, 0, int(space), unix.PROT_NONE, anonymous); err == unix.ENOMEM {
		_, _ = os.Stdout.WriteString(trialRefused)
	}
	memory, err := unix.Mmap(-1, 0, trialSize, unix.PROT_READ|unix.PROT_WRITE, anonymous)
	if err != nil {
		return 1
	}
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	time.Sleep(trialPatience)
	return 0
}

// trial returns a command that chooses its backend as c would. It exits at once
// unless it is to allocate.
func (c *Cmd) trial(backend Backend, allocate bool) *Cmd {
	t := &Cmd{
		// The keeper's child resolves this, so it is KeeperPath if that is set.
		Args:    []string{"/proc/self/exe", trialFlag, stepIdle},
		Limits:  Limits{Memory: 1 << 30, AddressSpace: trialSpace},
		Backend: backend, Fallback: c.Fallback, Unit: c.Unit,
		Timeout: 10 * time.Second, KillAfter: -1, NoHeadroom: true,
		Standalone: c.Standalone, KeeperPath: c.KeeperPath,
	}
	if backend == Auto || backend == Cgroup {
		t.CgroupParent = c.CgroupParent
	}
	if allocate {
		t.Args[2], t.Limits.Memory = stepAllocate, trialLimit
	}
	return t
}

// prove runs the trial on one backend.
func (c *Cmd) prove(ctx context.Context, backend Backend, d *Diagnosis) Checkup {
	var output strings.Builder
	trial := c.trial(backend, true)
	trial.Stdout = &output
	res, err := trial.Run(ctx)
	if res != nil && backend == d.Backend {
		for _, warning := range res.Warnings {
			d.warn(warning)
		}
	}
	return judgeTrial(backend, res, output.String(), err)
}

func judgeTrial(backend Backend, res *Result, output string, err error) Checkup {
	check := Checkup{Backend: backend, Health: HealthBroken, Remedy: "choose another with --backend or --fallback"}
	attempt := fmt.Sprintf("an allocation of %s under a ceiling of %s", size.Format(trialSize), size.Format(trialLimit))
	switch {
	case err != nil:
		check.Health, check.Detail, check.Remedy = HealthUnavailable, err.Error(), ""
		if res == nil {
			break
		}
		if i := slices.IndexFunc(res.Skipped, func(s Skipped) bool { return s.Backend == backend }); i >= 0 {
			check.Detail, check.Remedy = res.Skipped[i].Reason, res.Skipped[i].Remedy
		}
	case res.Verdict == classify.OK:
		check.Detail = strings.Join(append([]string{attempt + " was not stopped"}, res.Warnings...), "; ")
	case res.Verdict != classify.OOM || res.Cause != classify.CauseLimit || res.Confidence != classify.Certain:
		check.Detail = fmt.Sprintf("%s ended as %s with status %d, and not at the ceiling",
			attempt, strings.TrimSuffix(string(res.Verdict)+"/"+string(res.Cause), "/"), res.ExitCode)
	case backend == Rlimit && output != trialRefused:
		check.Detail = "RLIMIT_AS was not seen to refuse a reservation"
	case backend == Rlimit:
		check.Health, check.Detail, check.Remedy = HealthWorking, "refused a reservation past RLIMIT_AS, and stopped "+attempt, ""
	default:
		check.Health, check.Detail, check.Remedy = HealthWorking, "stopped "+attempt, ""
	}
	return check
}
