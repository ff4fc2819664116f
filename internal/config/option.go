package config

import "strings"

// Kind is the grammar of an option's value.
type Kind int

// The kinds.
const (
	Text       Kind = iota // anything; empty is none
	Bool                   // true or false; as a flag, it needs no value
	OnOff                  // the same, written on or off
	Choice                 // one of Option.Choices
	Ceiling                // a size, or off
	Swap                   // a size from zero up, or unlimited
	Amount                 // a size from zero up
	OutputSize             // a small size
	Rlimit                 // SOFT[:HARD], each a size or unlimited
	Deadline               // a duration, or off
	Duration               // a duration from zero up
	Descriptor             // a file descriptor's number
)

// Option is one setting, which is a flag, a variable and a key alike.
type Option struct {
	Name    string // the flag's name and the file's key
	Short   string
	Arg     string // what help calls the value; empty for a Bool
	Kind    Kind
	Choices []string
	Default string // empty if there is none, or if it depends on other things
	Section string // the heading in help
	Help    string
}

// Variable returns the name of the option's environment variable.
func (o *Option) Variable() string {
	return "MEMCAP_" + strings.ToUpper(strings.ReplaceAll(o.Name, "-", "_"))
}

const (
	limits   = "Limits"
	backends = "Backends"
	output   = "Output"
	pools    = "Pools"
	settings = "Settings"
)

// Options lists every option, in the order of the help text.
var Options = []Option{
	{Name: "memory", Short: "m", Arg: "SIZE", Kind: Ceiling, Section: limits,
		Help: "the ceiling for the whole process tree, such as 512M, 1.5G or 25%; off only measures (default 800M; 1500M on arm64; in a pool, the pool's limit)"},
	{Name: "swap", Arg: "SIZE", Kind: Swap, Default: "0", Section: limits,
		Help: "swap allowed on top of the ceiling, or unlimited"},
	{Name: "address-space", Arg: "SOFT[:HARD]", Kind: Rlimit, Section: limits,
		Help: "set RLIMIT_AS apart from the ceiling, on any backend; each is a size or unlimited"},
	{Name: "timeout", Arg: "DURATION", Kind: Deadline, Default: "off", Section: limits,
		Help: "send the tree SIGTERM after this long, such as 30s or 5m"},
	{Name: "kill-after", Arg: "DURATION", Kind: Duration, Default: "2s", Section: limits,
		Help: "send SIGKILL this long after that SIGTERM"},
	{Name: "on-oom", Arg: "POLICY", Kind: Choice, Choices: []string{"tree", "process", "stop"}, Section: limits,
		Help: "what a kill for memory takes: the whole tree (default for run), its largest process (default for shell), or that process with SIGTERM to the rest"},
	{Name: "keep-background", Kind: Bool, Default: "false", Section: limits,
		Help: "leave the command's background processes running, still capped"},
	{Name: "headroom", Arg: "on|off", Kind: OnOff, Choices: []string{"on", "off"}, Default: "on", Section: limits,
		Help: "on rlimit and watch, end the command before its container runs out of memory"},
	{Name: "thrashing", Arg: "on|off", Kind: OnOff, Choices: []string{"on", "off"}, Default: "on", Section: limits,
		Help: "on cgroup and systemd, end a command that is stalled at its ceiling"},

	{Name: "backend", Arg: "NAME", Kind: Choice, Choices: []string{"auto", "cgroup", "systemd", "rlimit", "watch", "none"}, Default: "auto", Section: backends,
		Help: "force one backend; if it can't be had, the command never starts"},
	{Name: "fallback", Arg: "NAME", Kind: Choice, Choices: []string{"rlimit", "watch", "none", "fail"}, Default: "rlimit", Section: backends,
		Help: "what follows cgroup and systemd; Go, Node and JVM programs want watch"},
	{Name: "cgroup-parent", Arg: "DIR", Section: backends,
		Help: "a cgroup v2 directory, free of processes, to make the run's cgroup in"},

	{Name: "output", Arg: "MODE", Kind: Choice, Choices: []string{"stream", "agent", "json"}, Default: "stream", Section: output,
		Help: "pass output through live, print it bounded with the hint first, or print the report"},
	{Name: "max-output", Arg: "SIZE", Kind: OutputSize, Default: "32K", Section: output,
		Help: "how much output agent and json keep, as head and tail"},
	{Name: "log", Arg: "FILE", Section: output,
		Help: "also write every byte of both outputs to FILE"},
	{Name: "report", Arg: "FILE", Section: output,
		Help: "write the JSON report to FILE"},
	{Name: "report-fd", Arg: "N", Kind: Descriptor, Section: output,
		Help: "write the JSON report to descriptor N"},
	{Name: "events", Arg: "FILE", Section: output,
		Help: "append a JSON line to FILE for each event; many runs may share it"},
	{Name: "events-fd", Arg: "N", Kind: Descriptor, Section: output,
		Help: "write those lines to descriptor N"},
	{Name: "stats", Kind: Bool, Default: "false", Section: output,
		Help: "end with one line on stderr: verdict, peak, time, backend"},
	{Name: "quiet", Short: "q", Kind: Bool, Default: "false", Section: output,
		Help: "print no hint or warning on stderr"},

	{Name: "pool", Arg: "NAME", Section: pools,
		Help: "count against a shared budget"},
	{Name: "reserve", Arg: "SIZE", Kind: Amount, Section: pools,
		Help: "wait until this much is free in the pool (default a quarter of the ceiling; nothing for a shell)"},
	{Name: "queue-timeout", Arg: "DURATION", Kind: Duration, Default: "30s", Section: pools,
		Help: "give up that wait after this long, with status 75"},

	{Name: "config", Arg: "FILE", Section: settings,
		Help: "read FILE in place of the user's and the system's config.toml"},
}

// Lookup returns the option of that name, or nil.
func Lookup(name string) *Option {
	for i := range Options {
		if Options[i].Name == name {
			return &Options[i]
		}
	}
	return nil
}

func names() []string {
	list := make([]string, len(Options))
	for i := range Options {
		list[i] = Options[i].Name
	}
	return list
}
