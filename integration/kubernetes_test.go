//go:build linux && !guest

package integration

import (
	"os"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/memcap/memcap/internal/rig"
)

type kubeContainer struct {
	Args      []string
	Env       []struct{ Name, Value string }
	Resources struct{ Limits struct{ Memory string } }
}

// kubeFile holds a pod, or either chart's values.
type kubeFile struct {
	Spec, Holmes *kubeFile
	Containers   []kubeContainer
	Init         []kubeContainer                `yaml:"initContainers"`
	Env          []struct{ Name, Value string } `yaml:"additionalEnvVars"`
	Resources    struct{ Limits struct{ Memory string } }
}

func TestKubernetesFiles(t *testing.T) {
	rig.Need(t, "/bin/bash")
	read := func(name, path, replacement string) string {
		text, err := os.ReadFile("../contrib/kubernetes/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), path, replacement)
	}
	image := t.TempDir()
	_, build, _ := strings.Cut(read("Dockerfile", "/out", image), "\nRUN ")
	build, _, _ = strings.Cut(build, "\n")
	rig.Must(t, "sh", "-c", "cd .. && "+build)

	for _, name := range []string{"pod.yaml", "holmes-values.yaml", "robusta-values.yaml"} {
		f := new(kubeFile)
		if err := yaml.Unmarshal([]byte(read(name, "/opt/memcap", t.TempDir())), f); err != nil {
			t.Fatal(err)
		}
		shell := "/bin/bash"
		if f.Spec != nil {
			f, shell = f.Spec, "bash"
			f.Env, f.Resources = f.Containers[0].Env, f.Containers[0].Resources
		} else if f.Holmes != nil {
			f = f.Holmes
		}
		rig.Must(t, append([]string{image + "/memcap"}, f.Init[0].Args...)...)
		e := harnessEnv(os.Environ())
		for _, v := range f.Env {
			e = e.with(v.Name + "=" + v.Value)
		}
		if share := e.get("MEMCAP_MEMORY"); len(share) != 3 || share[2] != '%' || f.Resources.Limits.Memory == "" {
			t.Errorf("%s: the ceiling %q is not a share of the limit %q", name, share, f.Resources.Limits.Memory)
		}
		e.run(t, shell, "-c", `test -n "$MEMCAP_RUN"`).WantStatus(t, 0)
		harnessHint(t, e.with("MEMCAP_MEMORY=48M").run(t, shell, "-c", rig.Quote(rig.Hog(), "200", "20")).Stderr)
	}
}
