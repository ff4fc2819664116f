//go:build linux && guest

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/memcap/memcap/internal/cgroupfs"
	"github.com/memcap/memcap/internal/rig"
)

// podPlan is the work of a stand-in agent.
type podPlan struct {
	// Hold is the agent's own memory, in MiB. Leave, if set, makes it take more
	// until only that many MiB of the container are left.
	Hold, Leave int64
	// Rounds follow one another. The commands of a round run side by side.
	Rounds [][][]string
}

var podAgent = rig.Program("pod-agent", func(args []string) int {
	var plan podPlan
	if err := json.Unmarshal([]byte(args[0]), &plan); err != nil {
		panic(err)
	}
	podHold(plan.Hold)
	for plan.Leave > 0 && podUse() < (512-plan.Leave)<<20 {
		podHold(1)
	}
	for _, round := range plan.Rounds {
		outputs := make([][]byte, len(round))
		var running sync.WaitGroup
		for i, argv := range round {
			running.Go(func() {
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Stderr = os.Stderr
				outputs[i], _ = cmd.Output()
			})
		}
		running.Wait()
		_, _ = os.Stdout.Write(slices.Concat(outputs...))
	}
	return 0
})

func podHold(mib int64) {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_POPULATE
	if _, err := unix.Mmap(-1, 0, int(mib<<20), unix.PROT_READ|unix.PROT_WRITE, flags); err != nil {
		panic(err)
	}
}

func podUse() int64 {
	stat, _ := cgroupfs.Read("/sys/fs/cgroup", "memory.stat")
	anon, ok := cgroupfs.Field(stat, "anon")
	if !ok {
		panic("can't read the container's use")
	}
	return anon
}

// podRun runs argv under crun as Kubernetes would: not root, no capabilities, a
// read-only root and cgroupfs, 512M, and an OOM kill that takes every process.
func podRun(t *testing.T, argv ...string) *rig.Result {
	t.Helper()
	here, err := cgroupfs.Locate(0)
	if err != nil {
		t.Fatal(err)
	}
	bundle, name := rig.Dir(t), "pod-"+strconv.Itoa(os.Getpid())
	limit := int64(512 << 20)
	spec := specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: bundle, Readonly: true},
		Process: &specs.Process{
			Args: argv, Cwd: "/", Env: []string{"PATH=" + os.Getenv("PATH")},
			User: specs.User{UID: 1000, GID: 1000}, Capabilities: &specs.LinuxCapabilities{}, NoNewPrivileges: true,
		},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}},
			{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"ro"}},
			{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: []string{"ro"}},
		},
		Linux: &specs.Linux{
			CgroupsPath:   filepath.Join(filepath.Dir(here.Path), name),
			ReadonlyPaths: []string{"/proc/sys"},
			Resources: &specs.LinuxResources{
				Memory:  &specs.LinuxMemory{Limit: &limit},
				Unified: map[string]string{"memory.oom.group": "1"},
			},
		},
	}
	for _, kind := range []specs.LinuxNamespaceType{"pid", "mount", "cgroup", "network", "ipc", "uts"} {
		spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: kind})
	}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", filepath.Dir(rig.Memcap()), filepath.Dir(podAgent[0])} {
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: dir, Type: "bind", Source: dir, Options: []string{"bind", "ro"}})
	}
	config, _ := json.Marshal(spec)
	if err := os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o644); err != nil {
		t.Fatal(err)
	}
	defer rig.Exec(t, "crun", "delete", "--force", name) // fails if it has gone
	return podFollow(t, exec.Command("crun", "--cgroup-manager=cgroupfs", "run", "--bundle", bundle, name))
}

// podFollow runs cmd to its end, with a deadline that each output renews.
func podFollow(t *testing.T, cmd *exec.Cmd) *rig.Result {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Close() }()
	cmd.Stdout = w
	p := rig.Start(t, cmd)
	_ = w.Close()
	var output strings.Builder
	for err == nil {
		_ = r.SetReadDeadline(time.Now().Add(rig.Patience))
		_, err = io.CopyN(&output, r, 512)
	}
	result := p.Wait(t)
	result.Stdout = output.String()
	return result
}

func (p podPlan) run(t *testing.T) *rig.Result {
	t.Helper()
	text, _ := json.Marshal(p)
	return podRun(t, append(slices.Clip(podAgent), string(text))...)
}

// reports runs the plan, which the agent must survive, and returns the report
// that each command printed.
func (p podPlan) reports(t *testing.T) []rig.Report {
	t.Helper()
	r := p.run(t)
	if r.Status != 0 {
		t.Fatalf("status %d after %d reports\n%s\n%s", r.Status, strings.Count(r.Stdout, "\n"), r.Stderr,
			rig.Must(t, "sh", "-c", "dmesg | grep -A200 'invoked oom-killer' | tail -n 200"))
	}
	var reports []rig.Report
	for decoder := json.NewDecoder(strings.NewReader(r.Stdout)); decoder.More(); {
		var report rig.Report
		if err := decoder.Decode(&report); err != nil {
			t.Fatalf("%v\n%s", err, r)
		}
		reports = append(reports, report)
	}
	if want := len(slices.Concat(p.Rounds...)); len(reports) != want {
		t.Fatalf("%d reports, want %d\n%s", len(reports), want, r)
	}
	return reports
}

func podCapped(fallback, limit string, argv ...string) []string {
	return append([]string{"memcap", "run", "--output", "json", "--fallback", fallback, "-m", limit, "--"}, argv...)
}

// podHogs returns 100 hogs in rounds of one, three and six. Each is larger than
// the container. Half have a ceiling that fits in it, and half don't.
func podHogs(wrap func(limit string, argv ...string) []string) podPlan {
	plan, count := podPlan{Hold: 400}, 0
	for range 10 {
		for _, width := range []int{1, 3, 6} {
			var round [][]string
			for range width {
				argv := []string{"hog", "600", "60"}
				if count%5 == 4 {
					argv = []string{"sh", "-c", "hog 600 60 & hog 600 60 || exit; wait"}
				}
				round = append(round, wrap([]string{"24M", "400M"}[(count+count/10)%2], argv...))
				count++
			}
			plan.Rounds = append(plan.Rounds, round)
		}
	}
	return plan
}

func TestPodAgentSurvivesAsRootOnBookworm(t *testing.T) {
	for _, fallback := range []string{"rlimit", "watch"} {
		t.Run(fallback, func(t *testing.T) {
			plan := podHogs(func(limit string, argv ...string) []string { return podCapped(fallback, limit, argv...) })
			outcomes := map[string]int{}
			for i, report := range plan.reports(t) {
				outcomes[report.Outcome()]++
				if report.Verdict != "oom" || report.Backend != fallback {
					t.Errorf("hog %d: %+v", i, report)
				}
			}
			t.Log(outcomes)
		})
	}
	t.Run("without memcap", func(t *testing.T) {
		podHogs(func(_ string, argv ...string) []string { return argv }).run(t).WantStatus(t, 137)
	})
}

func TestPodHeadroomAsRoot(t *testing.T) {
	plan := podPlan{Hold: 300}
	for _, fallback := range []string{"rlimit", "watch"} {
		plan.Rounds = append(plan.Rounds, [][]string{podCapped(fallback, "400M", "hog", "350", "60")})
	}
	// The cache that this leaves can be reclaimed, so the next command fits.
	plan.Rounds = append(plan.Rounds,
		[][]string{podCapped("watch", "400M", "sh", "-c", "cat /usr/bin/* >/dev/null 2>&1; exec hog 150 1")})
	reports := plan.reports(t)
	for _, report := range reports[:2] {
		if report.Outcome() != "oom/outer/certain" || !strings.Contains(report.Hint, "512") {
			t.Errorf("want oom/outer/certain, and the container's limit in the hint: %+v", report)
		}
		if !strings.Contains(fmt.Sprint(report.Warnings), "400M") {
			t.Errorf("no note that the ceiling does not fit: %q", report.Warnings)
		}
	}
	if reports[2].Verdict != "ok" {
		t.Errorf("a command that fits: %+v", reports[2])
	}
}

func TestPodHeadroomOffAsRoot(t *testing.T) {
	hog := slices.Insert(podCapped("watch", "400M", "hog", "350"), 2, "--headroom", "off")
	podPlan{Hold: 300, Rounds: [][][]string{{hog}}}.run(t).WantStatus(t, 137)
}

func TestPodNearlyFullAsRoot(t *testing.T) {
	plan := podPlan{Hold: 460, Leave: 28}
	for _, fallback := range []string{"rlimit", "watch"} {
		plan.Rounds = append(plan.Rounds,
			[][]string{podCapped(fallback, "400M", "sh", "-c", "ls -l /usr/bin; sleep 0.2")},
			[][]string{podCapped(fallback, "400M", "hog", "350", "60")})
	}
	for i, report := range plan.reports(t) {
		if want := []string{"ok", "oom/outer/certain"}[i%2]; report.Outcome() != want {
			t.Errorf("want %s: %+v", want, report)
		}
	}
}
