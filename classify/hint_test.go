package classify

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func killedAt(line string) Facts {
	return Facts{
		Command: []string{"bash", "-c", line}, ExitCode: 137, Ended: OOM, Backend: "watch",
		Limit: 1500 * mib, LimitSource: "TOOL_MEMORY_LIMIT_MB", Peak: 1501 * mib,
		Victims: []Process{{1, "bash", mib}, {2, "kubectl", 1400 * mib}},
	}
}

func TestHints(t *testing.T) {
	with := func(change func(*Facts)) Facts {
		f := killedAt("true")
		change(&f)
		return f
	}
	refusedAt := func(peak int64, message string) Facts {
		return Facts{ExitCode: 2, Backend: "rlimit", Limit: 800 * mib, LimitSource: "--memory", Peak: peak, Stderr: scan(message)}
	}
	for _, c := range []struct {
		facts  Facts
		inTurn []string
		never  string
	}{
		{killedAt("kubectl get pods -A -o json --token=hunter2"), []string{"1500M", "peak 1.5G", "kubectl 1.4G", "designed safety limit", "not a bug",
			"namespace", "label selector", "resource name", "time range", "TOOL_MEMORY_LIMIT_MB", "container's limit"}, "hunter2"},
		{killedAt("kubectl get pods -A -o json"), nil, "client-side"},
		{killedAt("kubectl get pods -o jsonpath='{.items[*]}'"), []string{"client-side", "uncapped terminal", "--field-selector"}, ""},
		{killedAt("/usr/bin/kubectl get pods -oname"), []string{"client-side"}, ""},
		{killedAt("kubectl get pods --output=custom-columns=N:.metadata.name"), []string{"client-side"}, ""},
		{killedAt("kubectl get pods -A|grep web"), []string{"grep or jq", "--field-selector"}, ""},
		{killedAt("kubectl get pods || grep x y"), nil, "client-side"},
		{killedAt("kubectl logs web | jq ."), []string{"client-side", "--tail"}, "--field-selector"},
		{killedAt("argocd app list"), []string{"argocd app list", "client-side", "uncapped terminal", "-l"}, ""},
		{killedAt("argocd app list -p shop"), []string{"label selector", "-p", "client-side"}, "a project"},
		{killedAt("kubectl config use-context a; kubectl get pods -o name"), []string{"client-side"}, ""},
		{killedAt("kubectl get pods > pods; ls | grep x"), nil, "client-side"},
		{killedAt("kubectl get pods | sort -o name"), nil, "client-side"},
		{with(func(f *Facts) { f.LimitSource = strings.Repeat("/deep", 40) + "/config.toml:3" }), []string{"config.toml:3"}, ""},
		{killedAt("cd src && make -j16"), []string{"fewer parallel jobs"}, "namespace"},
		{with(func(f *Facts) { f.ExitCode = 0 }), []string{"may be incomplete"}, ""},
		{with(func(f *Facts) { f.Peak, f.Victims = 0, nil }), nil, "peak"},
		{with(func(f *Facts) { f.LimitSource = "default" }), []string{"--memory"}, ""},
		{with(func(f *Facts) { f.LimitSource = "/etc/memcap/config.toml:3" }), []string{"config.toml:3"}, "--memory"},
		{with(func(f *Facts) { f.LimitSource = "pool agents" }), []string{"pool agents", "keeps its old ceiling"}, ""},
		{with(func(f *Facts) { f.EndedFor = CauseThrashing }), []string{"stalled", "narrower"}, ""},
		{with(func(f *Facts) { f.EndedFor, f.Pool, f.PoolLimit = CausePool, "agents", 8<<30 }), []string{"8G", "agents", "retry later"}, ""},
		{with(func(f *Facts) { f.EndedFor, f.OuterName, f.OuterLimit = CauseOuter, "a.service", 128*mib }), []string{"128M", "a.service", "will not help"}, ""},
		{refusedAt(90*mib, "fatal error: out of memory"), []string{"narrower", "--fallback watch", "raise --memory"}, ""},
		{with(func(f *Facts) {
			f.Command = []string{"sh", "-c", "kubectl get pods -o name | grep web"}
			f.Ended, f.ExitCode, f.Backend, f.Peak, f.Stderr = "", 0, "rlimit", 90*mib, scan("fatal error: out of memory")
		}), []string{"incomplete", "namespace", "client-side", "--fallback watch", "TOOL_MEMORY_LIMIT_MB", "with it."}, ""},
		{refusedAt(780*mib, "MemoryError"), []string{"narrower"}, "--fallback"},
		{refusedAt(0, "fatal error: failed to reserve page summary memory"), []string{"800M", "--fallback watch", "--address-space"}, "narrow"},
		{refusedAt(0, "Terminating due to java.lang.OutOfMemoryError: Java heap space"), []string{"-Xmx", "will not help"}, ""},
	} {
		hint := Judge(c.facts).Hint
		rest := hint
		for _, want := range c.inTurn {
			var ok bool
			if _, rest, ok = strings.Cut(rest, want); !ok {
				t.Errorf("%q is missing or out of turn in %q", want, hint)
				break
			}
		}
		if c.never != "" && strings.Contains(hint, c.never) {
			t.Errorf("%q is in %q", c.never, hint)
		}
	}
}

// The last sentence holds the setting, so it must outlast the longest names.
func TestHintFitsAndIsPlainText(t *testing.T) {
	nasty := "a\x1b[2J\n\xff\u202e" + strings.Repeat("é/", 300)
	lines := []string{"kubectl get pods -o name", "kubectl logs x | grep y", "kubectl get x | jq", "argocd app list"}
	for _, row := range narrowing {
		lines = append(lines, row.programs)
	}
	for _, line := range lines {
		for _, cause := range []Cause{CauseLimit, CauseAddressSpace, CauseRuntime, CausePool, CauseOuter, CauseThrashing, ""} {
			f := killedAt(line)
			f.ExitCode, f.EndedFor, f.Victims[1].Name = 0, cause, nasty
			f.LimitSource, f.Pool, f.OuterName, f.OuterLimit = nasty, nasty, nasty, 9999*mib
			if cause == "" {
				f.Ended, f.Backend, f.Peak, f.Stderr = "", "rlimit", 700*mib, scan("fatal error: out of memory")
			}
			hint := Judge(f).Hint
			if filter := adviseOn(f.Command).clientSide; (cause == "" || cause == CauseLimit) && !strings.Contains(hint, filter) {
				t.Errorf("%s, %s: the client-side filter is left out of %q", line, cause, hint)
			}
			if !strings.HasPrefix(hint, "[OOM] ") || len(hint) > maxHint || strings.HasSuffix(hint, "...") ||
				!utf8.ValidString(hint) || strings.ContainsFunc(hint, func(r rune) bool { return !unicode.IsGraphic(r) }) {
				t.Errorf("%s, %s: %d bytes: %q", line, cause, len(hint), hint)
			}
		}
	}
}
