//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// kernelLine asks for cgroup v2, which systemd 247 may not pick by itself, and
// turns off what is slow or misfires under emulation. With random addresses,
// QEMU would translate each program and library anew for every process, and
// fine timers would cost it an interrupt for each of the Go runtime's short naps.
const kernelLine = "root=/dev/nvme0n1 rootfstype=ext4 rootwait rw console=ttyS0 quiet panic=-1 " +
	"systemd.unified_cgroup_hierarchy=1 mitigations=off nokaslr norandmaps highres=off nohz=off tsc=reliable no_timer_check " +
	"cryptomgr.notests random.trust_cpu=on init_on_alloc=0 audit=0 apparmor=0"

// echo keeps a guest's output, and prints it by whole lines, since two guests
// share stdout.
type echo struct {
	prefix  string
	text    []byte
	printed int
}

func (e *echo) Write(p []byte) (int, error) {
	e.text = append(e.text, p...)
	for line := range bytes.Lines(e.text[e.printed : bytes.LastIndexByte(e.text, '\n')+1]) {
		fmt.Printf("%s%s", e.prefix, line)
		e.printed += len(line)
	}
	return len(p), nil
}

// boot runs the guest until it powers off, and copies the job's output to
// stdout as it comes. Nothing that the guest writes reaches the image.
func boot(ctx context.Context, img image, jobDisk, work string, cpus int, prefix string) (*transcript, error) {
	spare, console := filepath.Join(work, "spare.img"), filepath.Join(work, "console")
	if err := os.WriteFile(spare, nil, 0o600); err != nil {
		return nil, err
	}
	if err := os.Truncate(spare, 1<<30); err != nil {
		return nil, err
	}
	drive := func(file, options string) string {
		return "format=raw,cache=unsafe," + options + ",file=" + strings.ReplaceAll(file, ",", ",,")
	}
	qemu := command(ctx, "qemu-system-x86_64",
		"-accel", "tcg,thread=multi", "-cpu", "qemu64,+rdrand,+ssse3,+sse4.1,+sse4.2,+popcnt", "-smp", strconv.Itoa(cpus), "-m", "2048",
		"-nodefaults", "-display", "none", "-no-reboot", "-nic", "none",
		"-kernel", img.kernel(), "-append", kernelLine,
		"-drive", drive(img.disk(), "if=none,id=root,snapshot=on"), "-device", "nvme,drive=root,serial=root",
		"-drive", drive(jobDisk, "if=virtio"),
		"-drive", drive(spare, "if=virtio"),
		"-serial", "file:"+console, "-serial", "stdio")
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	qemu.Stderr = os.Stderr
	out := &echo{prefix: prefix}
	qemu.Stdout = out
	err := qemu.Run()

	seen := parseTranscript(string(out.text))
	if seen.status == "" {
		text, _ := os.ReadFile(console)
		fmt.Fprintf(os.Stderr, "\nthe end of the guest's console:\n%s\n", text[max(0, len(text)-4000):])
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("qemu: %w", err)
	}
	return seen, nil
}
