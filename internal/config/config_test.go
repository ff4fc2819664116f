package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A machine is an environment, a home and a system file of a test's own.
type machine struct {
	env                 map[string]string
	user, system, gptme string
}

func newMachine(t *testing.T) *machine {
	home := t.TempDir()
	return &machine{
		env:    map[string]string{"HOME": home},
		user:   filepath.Join(home, ".config/memcap/config.toml"),
		gptme:  filepath.Join(home, gptmeFile),
		system: filepath.Join(home, "etc.toml"),
	}
}

func (m *machine) load(flags ...Setting) (Values, error) {
	return load(flags, func(name string) string { return m.env[name] }, m.system)
}

func (m *machine) want(t *testing.T, name, value, source string, flags ...Setting) {
	t.Helper()
	values, err := m.load(flags...)
	if got := values.Get(name); err != nil || got.Value != value || got.Source != source {
		t.Errorf("%s is %q from %s, %v; want %q from %s", name, got.Value, got.Source, err, value, source)
	}
}

func (m *machine) wantError(t *testing.T, parts ...string) {
	t.Helper()
	_, err := m.load()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestEachSourceBeatsThoseBelow(t *testing.T) {
	m := newMachine(t)
	variable := func(name, value, want string) {
		t.Helper()
		m.env[name] = value
		m.want(t, "memory", want, name)
	}
	variable("CLAUDE_CODE_TOOL_MEMORY_LIMIT", "10m", "10M")
	write(t, m.gptme, "[env]\nSHELL_MEMORY_LIMIT = '11M'\n")
	m.want(t, "memory", "11M", m.gptme+":2")
	variable("SHELL_MEMORY_LIMIT", "12288k", "12M")
	variable("GPTME_SHELL_MEMORY_LIMIT", "13631488", "13M")
	variable("TOOL_MEMORY_LIMIT_MB", "14", "14M")
	write(t, m.system, "memory = '15M'\ntimeout = 9\n")
	m.want(t, "memory", "15M", m.system+":1")
	write(t, m.user, "\nmemory = '16M'\n")
	m.want(t, "memory", "16M", m.user+":2")
	m.want(t, "timeout", "9s", m.system+":2")
	variable("MEMCAP_MEMORY", "17M", "17M")
	m.want(t, "memory", "19M", "second", Setting{"memory", "18M", "first"}, Setting{"memory", "19M", "second"})
}

func TestWhichFileIsRead(t *testing.T) {
	m := newMachine(t)
	write(t, m.user, "stats = true")
	write(t, m.system, "quiet = true")
	m.env["XDG_CONFIG_HOME"] = "relative"
	m.want(t, "stats", "true", m.user+":1")
	m.env["XDG_CONFIG_HOME"] = t.TempDir()
	m.want(t, "stats", "false", Default)
	m.env["XDG_CONFIG_HOME"] = m.system // not a directory
	m.want(t, "quiet", "true", m.system+":1")
	clear(m.env)
	m.want(t, "quiet", "true", m.system+":1")

	m.env["MEMCAP_CONFIG"] = m.user
	m.want(t, "stats", "true", m.user+":1")
	m.want(t, "quiet", "false", Default)
	m.env["MEMCAP_CONFIG"] = m.user + ".missing"
	m.wantError(t, m.user+".missing")
}

func TestForeignGrammars(t *testing.T) {
	for _, word := range []string{"0", "off", "False", "NO", "none"} {
		m := newMachine(t)
		m.env[claudeVariable] = word
		m.want(t, "memory", "off", claudeVariable)
	}
	for _, tt := range [][3]string{
		{holmesVariable, "1G", "such as 1024"},
		{holmesVariable, "0", "from 4 up"},
		{holmesVariable, "1.5", "whole number"},
		{holmesVariable, "9223372036854775807", "too large"},
		{"GPTME_SHELL_MEMORY_LIMIT", "off", "not a size"},
		{"SHELL_MEMORY_LIMIT", "512", "did you mean 512M?"},
		{claudeVariable, "25%", "no meaning here"},
	} {
		m := newMachine(t)
		m.env[tt[0]] = tt[1]
		m.wantError(t, tt[0]+": ", tt[2])
		m.want(t, "memory", "8M", "flag", Setting{"memory", "8M", "flag"})
	}
}

func TestEmptyValuesFallThrough(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"MEMCAP_MEMORY", holmesVariable, "GPTME_" + gptmeKey, gptmeKey} {
		m.env[name] = ""
	}
	write(t, m.gptme, "[env]\nSHELL_MEMORY_LIMIT = ''\n")
	m.env[claudeVariable] = "1G"
	m.want(t, "memory", "1G", claudeVariable)
}

func TestGptmeFile(t *testing.T) {
	m := newMachine(t)
	for text, line := range map[string]string{
		"[prompt]\nabout = \"\"\"\nSHELL_MEMORY_LIMIT = '9G'\n\"\"\"\n[env]\nSHELL_MEMORY_LIMIT = 1073741824\n": ":6",
		"\ufeff[Env]\r\nshell_memory_limit = \"1g\"\r\n":                                                        ":2",
		"env = { MODEL = 'x', SHELL_MEMORY_LIMIT = '1G' }":                                                      ":1",
		"env.SHELL_MEMORY_LIMIT = '1G'\nnot toml":                                                               ":1",
	} {
		write(t, m.gptme, text)
		m.want(t, "memory", "1G", m.gptme+line)
	}
	for _, text := range []string{"not toml\n# SHELL_MEMORY_LIMIT = '1G'", "[other]\nSHELL_MEMORY_LIMIT = '1G'"} {
		write(t, m.gptme, text)
		m.want(t, "memory", "", Default, Setting{"pool", "p", "flag"})
	}
	write(t, m.gptme, "[env]\nSHELL_MEMORY_LIMIT = 1G\n")
	m.wantError(t, m.gptme+":2", `SHELL_MEMORY_LIMIT = "1G"`)
	write(t, m.gptme, "[env]\nAPI_KEY = hunter2\nSHELL_MEMORY_LIMIT = '1G'\n")
	if _, err := m.load(); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error that quotes no secret", err)
	}
}

func TestGoodValuesSurviveAnError(t *testing.T) {
	values, err := newMachine(t).load(Setting{"memory", "lots", "-m"}, Setting{"report", "r.json", "--report"})
	if err == nil || values.Get("report").Value != "r.json" {
		t.Errorf("got %v and %+v", err, values.Get("report"))
	}
}

func TestNestedRunDropsInheritedDescriptors(t *testing.T) {
	m := newMachine(t)
	m.env["MEMCAP_REPORT_FD"] = "3"
	m.want(t, "report-fd", "3", "MEMCAP_REPORT_FD")
	m.env[Marker] = "abc"
	m.want(t, "report-fd", "", Default)
	m.want(t, "report-fd", "4", "flag", Setting{"report-fd", "4", "flag"})
}

func TestMisspelt(t *testing.T) {
	got := Misspelt([]string{"MEMCAP_MEMROY=1G", "MEMCAP_MEMORY_LIMIT=1G", "memcap_pool=a", "MEMCAP_MEMORY=1G", "MEMCAP_RUN=x", "MEMCAP_STATE_DIR=/x", "MEMCAP_BIN=m", "PATH=/"})
	want := []string{
		"MEMCAP_MEMROY is not a setting and has no effect; did you mean MEMCAP_MEMORY?",
		"MEMCAP_MEMORY_LIMIT is not a setting and has no effect; did you mean MEMCAP_MEMORY?",
		"memcap_pool is not a setting and has no effect; did you mean MEMCAP_POOL?",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
