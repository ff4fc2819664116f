package classify

import (
	"slices"
	"strings"
)

// advice says how to make one command need less memory. It is made of fixed
// text only, because arguments carry secrets.
type advice struct {
	narrow string
	// clientSide explains a filter that looks narrow and is not.
	clientSide string
}

const (
	narrowAnything = "Retry narrower: less data at a time, filtered at the source or streamed, and fewer parallel jobs."
	narrowCluster  = "Retry narrower: one namespace (-n), a label selector (-l), a resource name, or a time range (--since)."
	sameUncapped   = ", which is why it works in an uncapped terminal; "
	serverSide     = "filter on the server with -l or --field-selector."
)

// narrowing is advice by program. The first row with a program of the command
// applies, so sources of data come before the filters that they feed.
var narrowing = [...]struct{ programs, text string }{
	{"kubectl oc", narrowCluster},
	{"argocd", "Retry narrower: one application by name (argocd app get), or a label selector (-l)."},
	{"helm flux istioctl stern", "Retry narrower: one namespace (-n), a label selector, a resource name, or a time range."},
	{"aws gcloud az", "Retry narrower: server-side filters, one resource name, a time range, or a smaller page size."},
	{"journalctl logcli", "Retry narrower: a time range (--since), one unit or label, or fewer lines."},
	{"make gmake ninja cmake cargo bazel mvn gradle gradlew", "Retry narrower: fewer parallel jobs (such as -j1), or one target at a time."},
	{"go", "Retry narrower: fewer parallel jobs (-p 1), or one package at a time."},
	{"pytest jest vitest", "Retry narrower: fewer workers or parallel jobs, or one test file at a time."},
	{"psql mysql sqlite3", "Retry narrower: fewer rows and columns (WHERE, LIMIT), or a time range."},
	{"jq yq", "Retry narrower: less input, filtered at the source; jq holds a whole document unless given --stream, and all of them with -s."},
	{"sort", "Retry narrower: less input, filtered before the sort, or a smaller buffer (sort -S)."},
}

func adviseOn(command []string) advice {
	words := shellWords(command)
	a := advice{narrow: narrowAnything}
	for _, row := range narrowing {
		if slices.ContainsFunc(strings.Fields(row.programs), func(p string) bool { return runs(words, p) }) {
			a.narrow = row.text
			break
		}
	}
	for args := range uses(words, "argocd") {
		if slices.Contains(args, "app") && slices.Contains(args, "list") {
			a.clientSide = "argocd app list applies -p, -r and -o client-side, after loading everything" + sameUncapped + "-l filters on the server."
		}
	}
	for _, program := range [...]string{"kubectl", "oc"} {
		for args := range uses(words, program) {
			switch {
			case formatsLocally(args):
				a.clientSide = "-o jsonpath, custom-columns and name filter client-side, after loading everything" + sameUncapped + serverSide
			case pipesToFilter(args) && slices.Contains(args, "logs"):
				a.clientSide = "A pipe to grep or jq filters client-side, after fetching everything" + sameUncapped + "filter on the server with --since or --tail."
			case pipesToFilter(args):
				a.clientSide = "A pipe to grep or jq filters client-side, after loading everything" + sameUncapped + serverSide
			}
		}
	}
	return a
}
