//go:build linux

package main

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/memcap/memcap/internal/rig"
)

//go:embed job.sh
var jobScript []byte

// A job is what one boot should do.
type job struct {
	guest, as                     string
	run, bench, script, testFlags string
	timeout                       time.Duration
	cpus                          int
}

// passes splits the job into one for each user.
func (j job) passes() []job {
	root, user := j, j
	root.as, user.as = "root", "user"
	switch {
	case j.as != "":
		return []job{j}
	case j.script != "":
		return []job{root}
	}
	return []job{root, user}
}

// do runs one pass in a machine of its own. Emulated processors spend much of
// their time on each other, so two machines of one outrun one machine of two.
func (j job) do(ctx context.Context, img image) (*transcript, error) {
	work, err := os.MkdirTemp("", "memcap-guest")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(work) }()
	disk, err := j.pack(ctx, work)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	return boot(ctx, img, disk, work, j.cpus, j.as+"| ")
}

// pack builds the job's programs and returns a disk that holds them, a copy of
// the checkout and the script that the guest starts.
func (j job) pack(ctx context.Context, work string) (disk string, err error) {
	dir := filepath.Join(work, "job")
	if err := copyCheckout(filepath.Join(dir, "src")); err != nil {
		return "", err
	}
	target := []string{"GOOS=linux", "GOARCH=amd64", "GOAMD64=v1", "CGO_ENABLED=0"}
	if err := rig.Build(filepath.Join(dir, "bin"), target...); err != nil {
		return "", err
	}
	files := map[string][]byte{"job.sh": jobScript, "settings": []byte(j.settings())}
	if j.script != "" {
		files["script"], err = os.ReadFile(j.script)
	} else {
		build := command(ctx, "go", "test", "-c", "-vet=off", "-tags=guest", "-o", filepath.Join(dir, "integration.test"), "./integration")
		build.Env = append(os.Environ(), target...)
		_, err = output(build)
	}
	if err != nil {
		return "", err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return "", err
		}
	}
	// The guest's users are not ours, whatever our umask.
	if _, err := output(command(ctx, "chmod", "-R", "a+rX", dir)); err != nil {
		return "", err
	}
	disk = filepath.Join(work, "job.img")
	return disk, makeDisk(ctx, dir, disk, "512M")
}

// copyCheckout copies the files that tests may read, such as docs/ and contrib/.
func copyCheckout(to string) error {
	if _, err := os.Stat("integration/guest"); err != nil {
		return fmt.Errorf("not at the top of the checkout: %w", err)
	}
	return filepath.WalkDir(".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && path != "." && (path == "dist" || strings.HasPrefix(path, ".")):
			return fs.SkipDir
		case d.IsDir():
			return os.MkdirAll(filepath.Join(to, path), 0o755)
		case !d.Type().IsRegular():
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(to, path), content, info.Mode().Perm())
	})
}

// settings is the shell text that tells job.sh what to run, and as whom.
func (j job) settings() string {
	return fmt.Sprintf("guest=%s\nuser=%s\ncommand_of_pass() { exec %s; }\n", j.guest, rig.Quote(j.as), rig.Quote(j.command()...))
}

// command is one pass. It leaves out the tests whose names hold the other user
// or another place: they are never started, so they do not count as skipped.
func (j job) command() []string {
	if j.script != "" {
		return []string{"bash", "/job/script"}
	}
	omit := "AsRoot|OnHost"
	if j.as == "root" {
		omit = "AsUser|OnHost"
	}
	for _, g := range guests {
		if g != j.guest {
			omit += "|On" + strings.ToUpper(g[:1]) + g[1:]
		}
	}
	// The tests time out first, so that a hang shows its goroutines.
	args := []string{"/job/integration.test", "-test.v", "-test.skip=" + omit, "-test.timeout=" + (j.timeout * 4 / 5).String()}
	switch {
	case j.run != "":
		args = append(args, "-test.run="+j.run)
	case j.bench != "":
		args = append(args, "-test.run=^$")
	}
	if j.bench != "" {
		args = append(args, "-test.bench="+j.bench)
	}
	return append(args, strings.Fields(j.testFlags)...)
}
