//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

//go:embed setup.sh
var setupScript string

// packages lists what a guest holds. The cloud kernel has NVMe and ext4 built
// in, so it boots with no initramfs; tiny-initramfs is the cheapest way to meet
// its dependency on one.
func packages(guest string) []string {
	list := strings.Fields(`linux-image-cloud-amd64 tiny-initramfs kmod
		systemd systemd-sysv dbus dbus-user-session libpam-systemd login passwd mount sudo
		crun libcap2-bin procps python3 jq make less strace`)
	if guest != "bullseye" {
		list = append(list, "hyperfine")
	}
	if guest == "bookworm" {
		// The runtimes that reserve far more address space than they use.
		list = append(list, "nodejs", "default-jre-headless", "gcc", "libc6-dev")
	}
	return list
}

// An image is a directory that holds a guest's kernel and root file system.
type image string

func (i image) kernel() string { return filepath.Join(string(i), "vmlinuz") }
func (i image) disk() string   { return filepath.Join(string(i), "root.img") }

// findImage returns the guest's image, building it if its recipe is new.
func findImage(ctx context.Context, guest string) (image, error) {
	cache := os.Getenv("GUEST_CACHE")
	if cache == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; set GUEST_CACHE to a directory for the images", err)
		}
		cache = filepath.Join(base, "memcap-guest")
	}
	recipe := sha256.Sum256(fmt.Appendln(nil, packages(guest), setupScript))
	img := image(filepath.Join(cache, fmt.Sprintf("%s-%x", guest, recipe[:6])))
	if _, err := os.Stat(img.disk()); err == nil {
		return img, nil
	}
	if os.Geteuid() != 0 {
		return "", fmt.Errorf("only root can build %s: run `sudo GUEST_CACHE=%s make guest-image GUEST=%s` once", img, cache, guest)
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(filepath.Join(cache, guest+".lock"))
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(img.disk()); err == nil {
		return img, nil // built while we waited
	}
	log.Printf("building %s, which takes a few minutes", img)
	return img, buildImage(ctx, guest, img)
}

// buildImage works in a directory beside img and renames it when it is whole.
func buildImage(ctx context.Context, guest string, img image) error {
	mirror, options, err := hostApt(ctx)
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(string(img)), guest+".partial")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.Chmod(work, 0o755); err != nil {
		return err
	}
	root, partial := filepath.Join(work, "root"), image(work)

	// A mount namespace keeps the chroot's /proc and /sys away from our
	// RemoveAll, however mmdebstrap ends.
	bootstrap := command(ctx, "mmdebstrap", slices.Concat(options, []string{
		"--mode=root", "--variant=apt", "--architectures=amd64",
		"--keyring=/usr/share/keyrings/debian-archive-keyring.gpg",
		"--dpkgopt=force-unsafe-io",
		"--dpkgopt=path-exclude=/usr/share/doc/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
		"--include=" + strings.Join(packages(guest), ","),
		`--customize-hook=chroot "$1" sh -c "$SETUP"`,
		guest, root, fmt.Sprintf("deb %s %s main", mirror, guest),
	})...)
	bootstrap.Env = append(os.Environ(), "SETUP="+setupScript)
	bootstrap.SysProcAttr = &unix.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if _, err := output(bootstrap); err != nil {
		return err
	}

	kernels, _ := filepath.Glob(filepath.Join(root, "boot", "vmlinuz-*"))
	if len(kernels) != 1 {
		return fmt.Errorf("want one kernel in the image, found %q", kernels)
	}
	if err := os.Rename(kernels[0], partial.kernel()); err != nil {
		return err
	}
	if err := makeDisk(ctx, root, partial.disk(), "4G"); err != nil {
		return err
	}
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	return os.Rename(work, string(img))
}

// hostApt returns the Debian mirror that the host's apt uses, and the
// mmdebstrap options that reach it in the same way.
func hostApt(ctx context.Context) (mirror string, options []string, err error) {
	uris, err := output(command(ctx, "apt-get", "indextargets", "--format", "$(REPO_URI)",
		"Origin: Debian", "Label: Debian", "Created-By: Packages"))
	if err != nil {
		return "", nil, err
	}
	mirror, _, _ = strings.Cut(uris, "\n")
	if mirror == "" {
		return "", nil, errors.New("apt knows no Debian mirror: configure one and run `apt-get update`")
	}
	settings, err := output(command(ctx, "apt-config", "dump", "--no-empty",
		"Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until", "Acquire::Check-Date"))
	for line := range strings.Lines(settings) {
		options = append(options, "--aptopt="+strings.TrimSpace(line))
	}
	return mirror, options, err
}

// makeDisk writes a sparse ext4 image that holds a copy of dir.
func makeDisk(ctx context.Context, dir, disk, size string) error {
	mke2fs, err := exec.LookPath("mke2fs")
	if err != nil {
		mke2fs = "/sbin/mke2fs" // not on an ordinary user's PATH
	}
	_, err = output(command(ctx, mke2fs, "-q", "-F", "-t", "ext4", "-O", "^has_journal", "-d", dir, disk, size))
	return err
}
