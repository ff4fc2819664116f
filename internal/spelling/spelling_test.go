package spelling

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"memory", "timeout", "queue-timeout", "log", "report", "report-fd"}
	for word, want := range map[string]string{
		"memroy": "memory", "MEM": "memory", "memory-limit": "memory", "max-memory": "memory",
		"timout": "timeout", "reportfd": "report-fd", "report-file": "report", "xyzzy": "", "ls": "", "": "",
	} {
		if got, likely := Nearest(word, known); likely != (want != "") || likely && got != want {
			t.Errorf("Nearest(%q) = %q, %v; want %q", word, got, likely, want)
		}
	}
}
