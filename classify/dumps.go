package classify

import "bytes"

// A dumpFormat describes one kind of crash dump, in the patterns of glob.
type dumpFormat struct {
	name string
	// A dump begins at a line like one of starts, and goes on over such lines
	// and those like one of body.
	starts, body []string
	// Of the lines like one of telling and none of noise, the first keepFirst
	// stay. So do the dump's last keepLast lines.
	telling, noise      []string
	keepFirst, keepLast int
}

var dumpFormats = [...]dumpFormat{
	{
		name:   "goroutine dump",
		starts: []string{"goroutine % *[*]:", "runtime stack:"},
		body: []string{"", "\t*.go:%*", "\t*.s:%*", "\t*:% +0x*", "\t*:% fp=0x*", "*.*(*0x*)", "*.*({*})", "*.*(...)", "*.*()", "panic(*)", "created by *",
			"...*frames elided...", "\tgoroutine running on other thread*", "-----",
			"r* 0x*", "cs  * 0x*", "fs  * 0x*", "gs  * 0x*", "lr  * 0x*", "sp  * 0x*", "pc  * 0x*", "fault * 0x*"},
		telling:   []string{"*.*(*)", "\t*.go:%*"},
		noise:     []string{"runtime.*", "internal/*", "created by *", "\t*runtime/*", "\tinternal/*", "\t*/src/internal/*"},
		keepFirst: 4,
	},
	{
		name:   "V8 crash report",
		starts: []string{"<--- Last few GCs --->", "<--- JS stacktrace --->", "----- Native stack trace -----", " 1: 0x*"},
		body:   []string{"", "[%:0x*", "%: 0x*", " %: 0x*"},
	},
	{
		name:   "V8 crash report", // as Node's test runner passes it on
		starts: []string{"# <--- Last few GCs --->", "# <--- JS stacktrace --->", "# ----- Native stack trace -----"},
		body:   []string{"# [%:0x*", "# %: 0x*", "#  %: 0x*"},
	},
	{
		name:   "Ruby crash report",
		starts: []string{"-- Control frame information -*"},
		body:   []string{"", "-- *", "c:% p:*", "*(*) [0x*]", "* Process memory map:", "*-* r*p *:* %*", "*-* r--s *", "*-* ---p *", "*-* --xp *"},
	},
	{
		name:      "JVM crash report",
		starts:    []string{"# There is insufficient memory for the Java*", "# A fatal error has been detected by the Java*"},
		body:      []string{"#", "# *"},
		telling:   []string{"# There is*", "# A fatal*", "# Native memory*", "# Cannot create*", "#  SIG*", "# *hs_err_pid*"},
		keepFirst: 4,
	},
	{
		name:   "Valgrind state dump",
		starts: []string{"--%:%: aspacem *"},
		body:   []string{"--%--*"},
	},
	{
		name:   "heap table",
		starts: []string{" *Immobile Object Counts"},
		body:   []string{" Gen *", "  %  *", "Tot  *", "GC control variables:", "   *GC-* = *"},
	},
	{
		name:     "traceback",
		starts:   []string{"  File \"*\", line %*"},
		body:     []string{"    *", "  [Previous line repeated *"},
		keepLast: 6,
	},
	{
		name:      "backtrace",
		starts:    []string{"\tat *", "    at *:%*", "\tfrom *:%*", "    #% 0x*", "#%  0x*", "#% 0x*", "   0: *", "0: (*"},
		body:      []string{"    at *", "\t... % *", "%: (*", "%: *(*)", "   %: *", "  %: *", " %: *", "             at *"},
		telling:   []string{"*"},
		keepFirst: 3,
	},
}

func dumpStartedBy(line []byte) *dumpFormat {
	if len(line) == 0 || bytes.IndexByte([]byte(dumpInitials), line[0]) < 0 {
		return nil
	}
	for i := range dumpFormats {
		if likeAny(dumpFormats[i].starts, line) {
			return &dumpFormats[i]
		}
	}
	return nil
}

// dumpInitials are the bytes that a dump can start with.
const dumpInitials = "gr<-#0 \t"

func (d *dumpFormat) holds(line []byte) bool {
	return likeAny(d.body, line) || likeAny(d.starts, line)
}

func (d *dumpFormat) tells(line []byte) bool {
	return likeAny(d.telling, line) && !likeAny(d.noise, line)
}
