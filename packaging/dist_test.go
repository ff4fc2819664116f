//go:build linux && dist

// Package packaging tests each way of installing memcap, outside the checkout.
package packaging

import (
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const module = "github.com/memcap/memcap"

// must runs a command in dir, with env added, and returns its output.
func must(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// checkInstalled has an installed binary stop a hog, and pass a small command.
func checkInstalled(t *testing.T, memcap, version string) {
	t.Helper()
	dir := t.TempDir()
	if got := must(t, dir, nil, memcap, "--version"); !strings.HasPrefix(got, "memcap "+version+" ") {
		t.Errorf("--version prints %q, want %s", got, version)
	}
	dd := func(block string) (string, error) {
		cmd := exec.Command(memcap, "run", "-m", "32M", "--output", "agent", "--", "dd", "if=/dev/zero", "of=/dev/null", "count=1", "bs="+block)
		cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "MEMCAP_BACKEND=rlimit", "MEMCAP_CONFIG=/dev/null"}
		out, err := cmd.Output()
		return string(out), err
	}
	if out, err := dd("64M"); err == nil || !strings.HasPrefix(out, "[OOM]") {
		t.Errorf("the hog gave %v and %q, want a hint", err, out)
	}
	if out, err := dd("1M"); err != nil || !strings.Contains(out, "1+0 records out") {
		t.Errorf("a small command gave %v and %q", err, out)
	}
	// A stripped binary can't tell which signals it was started with ignored.
	must(t, dir, nil, "sh", "-c", `trap '' TERM; "$0" run --config /dev/null --backend rlimit -c 'kill -TERM $$'`, memcap)
}

func TestPackages(t *testing.T) {
	dist := t.TempDir()
	must(t, "..", []string{"VERSION=1.2.3"}, "packaging/dist.sh", dist)
	if checked := must(t, dist, []string{"LC_ALL=C"}, "sha256sum", "--check", "SHA256SUMS"); strings.Count(checked, ": OK") != 4 {
		t.Errorf("want four packages in SHA256SUMS, got\n%s", checked)
	}

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		check := func(t *testing.T, prefix, man, zsh string) {
			checkStatic(t, prefix+"/bin/memcap", machine)
			for _, path := range []string{
				"man/man1/" + man, "bash-completion/completions/memcap", "zsh/" + zsh + "/_memcap",
				"fish/vendor_completions.d/memcap.fish", "doc/memcap/docs/cli.md", "doc/memcap/THIRD-PARTY-LICENSES",
			} {
				if info, err := os.Stat(filepath.Join(prefix, "share", path)); err != nil || info.Size() < 1000 || info.Mode() != 0o644 {
					t.Errorf("share/%s is missing, short or of the wrong mode: %v", path, err)
				}
			}
			if arch == runtime.GOARCH {
				checkInstalled(t, prefix+"/bin/memcap", "1.2.3")
			}
		}
		t.Run("tarball/"+arch, func(t *testing.T) {
			prefix := t.TempDir()
			must(t, prefix, nil, "tar", "-xpzf", dist+"/memcap_1.2.3_linux_"+arch+".tar.gz", "--strip-components=1")
			check(t, prefix, "memcap.1", "site-functions")
		})
		t.Run("deb/"+arch, func(t *testing.T) {
			root, deb := t.TempDir(), dist+"/memcap_1.2.3_"+arch+".deb"
			if got := must(t, root, nil, "dpkg-deb", "--show", "--showformat=${Package} ${Version} ${Architecture}", deb); got != "memcap 1.2.3 "+arch {
				t.Errorf("the control file says %q", got)
			}
			must(t, root, nil, "dpkg-deb", "--raw-extract", deb, "x")
			must(t, root+"/x", nil, "md5sum", "--check", "DEBIAN/md5sums")
			check(t, root+"/x/usr", "memcap.1.gz", "vendor-completions")
		})
	}
}

func checkStatic(t *testing.T, path string, machine elf.Machine) {
	t.Helper()
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	if f.Machine != machine || f.Section(".interp") != nil || f.Section(".dynamic") != nil {
		t.Errorf("%s is not a static binary for %v", path, machine)
	}
}

// published commits the working tree to a new repository as v0.9.0, and returns
// an environment in which the go command fetches the module from there.
func published(t *testing.T) []string {
	repo := t.TempDir()
	for name := range strings.SplitSeq(must(t, "..", nil, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		data, err := fs.ReadFile(os.DirFS(".."), name)
		if err != nil {
			continue // deleted since the last commit
		}
		write(t, filepath.Join(repo, name), data)
	}
	env := []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_ALLOW_PROTOCOL=file"}
	must(t, repo, env, "sh", "-ec", "git init -q; git add -A; git -c user.name=test -c user.email= commit -qm test; git tag v0.9.0")

	// A cache of its own keeps this made-up version out of the user's, from
	// which the dependencies still come.
	return append(env,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repo+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOPRIVATE="+module, "GOSUMDB=off", "GOFLAGS=-modcacherw -trimpath", "GOMODCACHE="+t.TempDir(), "GOWORK=off",
		"GOPROXY=file://"+must(t, ".", nil, "go", "env", "GOMODCACHE")+"/cache/download,"+must(t, ".", nil, "go", "env", "GOPROXY"))
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestFromGit(t *testing.T) {
	env := published(t)
	t.Run("go install", func(t *testing.T) {
		bin := t.TempDir()
		must(t, bin, append(env, "GOBIN="+bin), "go", "install", module+"/cmd/memcap@v0.9.0")
		checkInstalled(t, bin+"/memcap", "0.9.0")
	})
	t.Run("library", func(t *testing.T) {
		dir := t.TempDir()
		source, err := os.ReadFile("testdata/importer/main.go")
		if err != nil {
			t.Fatal(err)
		}
		write(t, dir+"/main.go", source)
		must(t, dir, env, "go", "mod", "init", "importer")
		must(t, dir, env, "go", "get", module+"/supervisor@v0.9.0")
		if got := must(t, dir, env, "go", "run", "."); !strings.HasPrefix(got, "oom limit [OOM]") {
			t.Errorf("the importer printed %q", got)
		}
	})
}
