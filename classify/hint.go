package classify

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/memcap/memcap/internal/size"
)

// maxHint is the most bytes, and so the most characters, in a hint.
const maxHint = 700

// A sentence is part of a hint. While the hint is too long, sentences take
// their brief form, from the last one back.
type sentence struct{ text, brief string }

func must(text string) sentence  { return sentence{text, text} }
func spare(text string) sentence { return sentence{text, ""} }

func (j *judgement) hint() string {
	if j.Verdict == Timeout {
		return j.timeoutHint()
	}
	if j.Verdict != OOM {
		return ""
	}
	switch j.Cause {
	case CauseAddressSpace:
		return j.compose(j.addressSpaceHint())
	case CauseRuntime:
		return j.compose(j.runtimeHint())
	case CausePool:
		return j.compose(j.poolHint())
	case CauseOuter:
		return j.compose(j.outerHint())
	default:
		return j.compose(j.limitHint())
	}
}

func (j *judgement) compose(parts []sentence) string {
	if !j.failed() {
		parts = slices.Insert(parts, 1, must("The output may be incomplete."))
	}
	for next := len(parts) - 1; ; next-- {
		text := "[OOM]"
		for _, p := range parts {
			if p.text != "" {
				text += " " + p.text
			}
		}
		if len(text) <= maxHint || next < 0 {
			return printable(text, maxHint)
		}
		parts[next].text = parts[next].brief
	}
}

func (j *judgement) timeoutHint() string {
	text := "[TIMEOUT] The command was ended at its time limit, so its output may be incomplete. " +
		"Retry with less work, or with a longer --timeout."
	if j.addressSpaceFull() {
		// Node waits for ever for threads that it could not start.
		text += " It had also filled its " + sizeWord(j.facts.AddressSpace) + "address space, which makes some programs hang: try --fallback watch."
	}
	return text
}

func (j *judgement) limitHint() []sentence {
	f := &j.facts
	limit, setting := f.Limit, j.setting()
	byRlimit := j.refusal && f.AddressSpace > 0
	if byRlimit && f.AddressSpace != f.Limit {
		limit, setting = f.AddressSpace, "the address-space limit (--address-space or ulimit -v)"
	}
	what := "ran out of memory at"
	switch {
	case j.Cause == CauseThrashing:
		what = "stalled, re-reading its own pages, at"
	case j.refusal:
		what = "ran out of memory: an allocation was refused under"
	case j.Confidence == Likely:
		what = "was killed, probably at"
	}
	var reserves sentence
	if byRlimit && f.Peak < limit/2 && f.AddressSpace == f.Limit {
		reserves = sentence{
			"This limit counts reserved address space too; --fallback watch counts only memory in use.",
			"Or try --fallback watch.",
		}
	}
	var restart sentence
	if strings.HasPrefix(setting, "the limit of pool ") {
		restart = spare("A live shell or run keeps its old ceiling until it is restarted.")
	}
	advice := adviseOn(f.Command)
	return []sentence{
		{
			fmt.Sprintf("The command %s its %smemory limit%s.", what, sizeWord(limit), j.usage()),
			fmt.Sprintf("The command hit its %smemory limit%s.", sizeWord(limit), j.usage()),
		},
		must("This is a designed safety limit, not a bug."),
		must(advice.narrow),
		must(advice.clientSide),
		reserves,
		must("Only if that fails, raise " + setting + ", and the container's limit with it."),
		restart,
	}
}

func (j *judgement) addressSpaceHint() []sentence {
	remedy := "Run it with --fallback watch (MEMCAP_FALLBACK=watch; drop any --backend rlimit), " +
		"which limits real memory only, or give it more room with --address-space."
	if b := j.facts.Backend; b != "" && b != "rlimit" {
		remedy = "Raise or lift that limit where it is set: --address-space, or a ulimit -v around the command."
	}
	return []sentence{
		must("The program could not reserve address space under the " + sizeWord(j.facts.AddressSpace) + "RLIMIT_AS limit."),
		spare("Go, Node, the JVM, Wasm, sanitizers and threads reserve far more than they use."),
		must("Asking for less data will not help."),
		must(remedy),
		spare(j.addressSpaceOrigin()),
	}
}

func (j *judgement) addressSpaceOrigin() string {
	if f := &j.facts; f.AddressSpace != f.Limit || f.LimitSource == "" || f.LimitSource == "default" {
		return ""
	}
	return "The limit comes from " + j.setting() + "."
}

func (j *judgement) runtimeHint() []sentence {
	own, change := "its own heap limit", "Raise "+heapSetting(j.messages[heapLimit].text)
	if j.innerLimit {
		own, change = "a cgroup limit that it set itself", "Raise that limit"
	}
	ours := ""
	if j.facts.Limit > 0 {
		ours = ", not the " + size.Format(j.facts.Limit) + " ceiling around it"
	}
	return []sentence{
		must("The program ran into " + own + ours + j.usage() + "."),
		must(change + ", or give it less data at a time."),
		must("Raising --memory alone will not help."),
	}
}

// heapSetting names the setting behind a program's report of its own limit.
func heapSetting(message string) string {
	for _, s := range [...]struct{ word, setting string }{
		{"Metaspace", "-XX:MaxMetaspaceSize"},
		{"direct buffer", "-XX:MaxDirectMemorySize"},
		{"Direct buffer", "-XX:MaxDirectMemorySize"},
		{"OutOfMemoryError", "the JVM's -Xmx"},
		{"JS heap", "the worker's resourceLimits or Node's --max-old-space-size"},
		{"JavaScript", "Node's --max-old-space-size (NODE_OPTIONS)"},
		{"Allowed memory size", "PHP's memory_limit"},
		{"vector memory", "R's R_MAX_VSIZE"},
	} {
		if strings.Contains(message, s.word) {
			return s.setting
		}
	}
	return "the program's own memory setting"
}

func (j *judgement) poolHint() []sentence {
	f := &j.facts
	pool := "its pool"
	if f.Pool != "" {
		pool = "pool " + printable(f.Pool, 64)
	}
	return []sentence{
		must("The command was ended because the shared " + sizeWord(f.PoolLimit) + "memory budget of " + pool + " ran out" + j.usage() + "."),
		must("Other commands draw on it too: retry later, or run fewer at once."),
		spare(adviseOn(f.Command).narrow),
		must("Raising --memory will not help; the budget is set with memcap pool set."),
	}
}

func (j *judgement) outerHint() []sentence {
	f := &j.facts
	var what string
	switch {
	case j.refusal:
		what = "The machine refused an allocation, probably as larger than it could ever supply"
	case f.Counters != nil && f.Counters.Kills == 0 && f.Counters.OOMDKills > 0:
		what = "systemd-oomd killed the command because of memory pressure around it"
	case f.OuterLimit > 0 && f.OuterName != "":
		what = "Memory ran out around the command, under the " + sizeWord(f.OuterLimit) + "limit of " + printable(f.OuterName, 100)
	case f.OuterLimit > 0:
		what = "Memory ran out around the command, under the " + sizeWord(f.OuterLimit) + "limit of its container or unit"
	case j.Confidence == Likely && f.SharedKills == nil:
		what = "The command was killed, probably because its container or the machine ran out of memory"
	default:
		what = "Memory ran out around the command, in its container or on the machine"
	}
	advice := adviseOn(f.Command)
	return []sentence{
		must(what + j.usage() + "."),
		must("Raising --memory will not help."),
		must(advice.narrow),
		must(advice.clientSide),
		must("Otherwise free memory there, or have that outer limit raised."),
	}
}

// usage gives the peak and the process that took it, as far as they are known.
func (j *judgement) usage() string {
	f := &j.facts
	var parts []string
	switch {
	case f.Peak > 0 && j.refusal && j.Cause != CauseRuntime && !near(f.Peak, f.Limit):
		parts = append(parts, "peak "+measured(f.Peak)+" before the request")
	case f.Peak > 0:
		parts = append(parts, "peak "+measured(f.Peak))
	}
	var top *Process
	for i := range f.Victims {
		if top == nil || f.Victims[i].Bytes > top.Bytes {
			top = &f.Victims[i]
		}
	}
	if top == nil {
		top = f.Largest
	}
	if top != nil && top.Name != "" {
		process := "largest process " + printable(top.Name, 24)
		if top.Bytes > 0 && measured(top.Bytes) != measured(f.Peak) {
			process += " " + measured(top.Bytes)
		}
		parts = append(parts, process)
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// setting names what to change for a higher ceiling.
func (j *judgement) setting() string {
	const room = 80
	source := printable(j.facts.LimitSource, len(j.facts.LimitSource)+room)
	if len(source) > room { // a path's end tells more than its start
		source = "..." + strings.ToValidUTF8(source[len(source)-room+3:], "")
	}
	switch {
	case source == "":
		return "the memory limit"
	case source == "default":
		return "the default with --memory or MEMCAP_MEMORY"
	case strings.HasPrefix(source, "pool "):
		return "the limit of " + source
	case strings.ContainsAny(source, `/\`):
		return "the limit in " + source
	}
	return source
}

// sizeWord is a size and a space, or nothing if the size is unknown.
func sizeWord(n int64) string {
	if n <= 0 {
		return ""
	}
	return size.Format(n) + " "
}

// measured rounds a size that nobody typed.
func measured(n int64) string { return size.Format(n | 1) }

// printable makes foreign text safe for a terminal and at most limit bytes long.
func printable(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if r == '\t' {
			return ' '
		}
		if !unicode.IsGraphic(r) {
			return -1
		}
		return r
	}, text)
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit-3], "") + "..."
	}
	return text
}
