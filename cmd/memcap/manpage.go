package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	manDescription = `memcap runs a command with a ceiling on the memory of its whole process tree, which never covers the caller, and gives one verdict on how it ended. Otherwise the command sees the same arguments, environment, descriptors, terminal and signals as it would bare.

The ceiling is held by the first of these that can be had: a child of a delegated cgroup v2 (cgroup), a transient scope (systemd), or the fallback, which by default is RLIMIT_AS on each process together with a watch on the tree's real memory (rlimit). "memcap doctor" shows which of them work here.

memcap guards against accidents, not against hostile code of the same user.`

	manValues = `Sizes are binary whatever the spelling: 512M, 512m, 512MB, 512Mi, 512MiB and 536870912 are the same. 1.5G is a size, and so is 25%, of the smaller of RAM and the enclosing limit. A ceiling is at least 4M.

A duration is a number of seconds, or numbers with units: 500ms, 30s, 1m30s, 2h.`

	manEnvironment = `Each flag of run under Limits, Backends, Output, Pools and Settings has a variable: MEMCAP_MEMORY for --memory, MEMCAP_KILL_AFTER for --kill-after, and so on. Flags beat variables, which beat files. An empty variable counts as unset.

If no flag, variable or file of memcap's gives a ceiling, the first of these does: TOOL_MEMORY_LIMIT_MB, GPTME_SHELL_MEMORY_LIMIT, SHELL_MEMORY_LIMIT, SHELL_MEMORY_LIMIT under [env] in ~/.config/gptme/config.toml, CLAUDE_CODE_TOOL_MEMORY_LIMIT.

memcap adds one variable to the command's environment, MEMCAP_RUN, which holds the run's ID, or OUTER:INNER when runs are nested. MEMCAP_STATE_DIR says where pools keep their state.`
)

var (
	manFiles = [][2]string{
		{"$XDG_CONFIG_HOME/memcap/config.toml", `The user's settings, by default under ~/.config. A key is a flag's name, as in: memory = "512M"`},
		{"/etc/memcap/config.toml", "The system's settings, for each key that the user's file leaves out."},
	}
	manStatuses = [][2]string{
		{"75", "The wait for room in a pool ran out."},
		{"124", "The command timed out."},
		{"125", "memcap failed or was misused."},
		{"126", "The command is not executable."},
		{"127", "The command was not found."},
		{"137", "The ceiling ended the command."},
	}
)

// manPage returns memcap(1) in roff.
func manPage() string {
	var m roff
	m.request(`.TH MEMCAP 1 %s "memcap %s" "User Commands"`, cmp.Or(releaseDate, time.Now().Format(time.DateOnly)), versionText())
	m.request(".nh\n.ad l\n.SH NAME")
	m.text("memcap - " + tagline)
	m.request(".SH SYNOPSIS\n.nf")
	for _, c := range commandsUnder("") {
		m.text(c.synopsis()...)
	}
	m.request(".fi\n.SH DESCRIPTION")
	m.paragraphs(manDescription)
	m.request(".SH COMMANDS")
	for _, c := range commandsUnder("") {
		m.command(c)
	}
	m.request(".SH SIZES AND DURATIONS")
	m.paragraphs(manValues)
	m.request(".SH ENVIRONMENT")
	m.paragraphs(manEnvironment)
	m.request(".SH FILES")
	m.entries(manFiles...)
	m.request(".SH EXIT STATUS")
	m.text("The command's own, or 128+N if signal N ended it. Otherwise:")
	m.entries(manStatuses...)
	m.request(".SH SEE ALSO\n.BR systemd\\-run (1),\n.BR getrlimit (2),\n.BR cgroups (7)")
	return m.String()
}

type roff struct{ strings.Builder }

func (m *roff) request(format string, args ...any) { fmt.Fprintf(&m.Builder, format+"\n", args...) }

// text writes lines so that roff takes none of their characters for markup,
// and so that what is copied from the page still works in a shell.
func (m *roff) text(lines ...string) {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)
	for _, line := range lines {
		if strings.HasPrefix(line, ".") {
			m.WriteString(`\&`)
		}
		m.WriteString(escape.Replace(line) + "\n")
	}
}

func (m *roff) paragraphs(text string) {
	for i, paragraph := range paragraphs(text) {
		if i > 0 {
			m.request(".PP")
		}
		m.text(wrap(paragraph, 64)...)
	}
}

func (m *roff) entries(entries ...[2]string) {
	for _, e := range entries {
		m.request(".TP\n.B")
		m.text(e[0])
		m.paragraphs(e[1])
	}
}

func (m *roff) command(c *command) {
	m.request(".SS memcap %s", c.name)
	m.paragraphs(strings.ToUpper(c.summary[:1]) + c.summary[1:] + ".\n\n" + c.about)
	run := commandNamed("run")
	for _, section := range c.sections() {
		m.request(".PP\n.I %s:", section[0].heading())
		if c != run && section[0].section != "" && slices.ContainsFunc(run.flags, func(f flag) bool { return f.section == section[0].section }) {
			m.text("as for run.")
			continue
		}
		for _, f := range section {
			m.entries([2]string{strings.TrimSpace(f.label()), f.description()})
		}
	}
	for _, e := range c.examples {
		m.request(".PP")
		m.paragraphs(e.about + ":")
		m.request(".RS 4\n.nf")
		m.text(strings.Split(e.line, "\n")...)
		m.request(".fi\n.RE")
	}
}
