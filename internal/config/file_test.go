package config

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const plain = "# Größe\nmemory = \"512M\"\nkill-after = \"1.5s\"\n"
	for name, text := range map[string]string{
		"plain":          plain,
		"BOM":            "\ufeff" + plain,
		"CRLF":           strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(plain, "\n", "\r"),
		"Ctrl-Z":         plain + "\x1a",
		"UTF-16LE":       inUTF16(binary.LittleEndian, "\ufeff"+plain),
		"UTF-16BE":       inUTF16(binary.BigEndian, "\ufeff"+plain),
		"UTF-16 no BOM":  inUTF16(binary.LittleEndian, plain),
		"Latin-1":        strings.ReplaceAll(plain, "öß", "\xf6\xdf"),
		"Latin-1 after":  "\nmemory = \"512M\" # Gr\xf6\xdfe\nkill-after = \"1.5s\"\n",
		"no-break space": strings.ReplaceAll(plain, " ", "\u00a0"),
		"letter case":    "\nMemory = '512m'\nKILL_AFTER = '1.5S'",
		"camel case":     "\n\"memory\" = '512 MiB'\nkillAfter = '1500ms'",
		"numbers":        "\nmemory = 536_870_912\nkill_after = 1.5",
		"other numbers":  "\nmemory = 0x20000000\nkill_after = 15e-1",
		"said twice":     plain + "memory = \"512M\"",
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			write(t, m.user, text)
			m.want(t, "memory", "512M", m.user+":2")
			m.want(t, "kill-after", "1.5s", m.user+":3")
		})
	}
}

func TestFileErrorsNameTheLineAndTheFix(t *testing.T) {
	for text, want := range map[string][2]string{
		"\n\nmemroy = '1G'":               {":3:", "did you mean memory?"},
		"memory_limit = '1G'":             {":1:", "did you mean memory?"},
		"\r\nmemory = 512":                {":2: memory:", "did you mean 512M?"},
		"memory = false":                  {":1:", "or off"},
		"memory = ''":                     {":1:", "empty"},
		"stats = true\nmemory = 512M":     {":2:", `write it as memory = "512M"`},
		"\nmemory: 512M\nstats = true":    {":2:", `write it as memory = "512M"`},
		"memory = “512M”":                 {":1:", `write it as memory = "512M"`},
		"memory = '1G\nstats = true":      {":1:", `write it as memory = "1G"`},
		"\nmemory =":                      {":2:", "not valid TOML"},
		"memory = ['1G']":                 {":1:", "takes one value"},
		"memory = {}":                     {":1:", "takes one value"},
		"[limits]\nmemory = '1G'":         {":2:", "with no table"},
		"memory = '1G'\nMEMORY = '2G'":    {":2:", "already set"},
		"config = 'other.toml'":           {":1:", "MEMCAP_CONFIG"},
		strings.Repeat("#\n", 1<<19+1):    {": larger than 1 MiB", ""},
		"a=" + strings.Repeat("[", 1<<19): {":1:", "not valid TOML"},
	} {
		m := newMachine(t)
		write(t, m.user, text)
		m.wantError(t, m.user+want[0], want[1])
	}
}

func TestFileAtTheSizeLimit(t *testing.T) {
	m := newMachine(t)
	const line = "memory = \"512M\"\n"
	write(t, m.user, strings.Repeat(line, maxFileSize/len(line)))
	m.want(t, "memory", "512M", m.user+":1")
}

func FuzzParseFile(f *testing.F) {
	for _, seed := range []string{"memory = '1G'\r\ntimeout = 1.5", "[a.b]\nc = {d = [1]}", "\xff\xfem\x00", "log = \"\\u001b\"\nmemory: 1G"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		check := func(err error) {
			if err != nil && (!strings.HasPrefix(err.Error(), "file:") || strings.ContainsAny(err.Error(), "\n\x1b")) {
				t.Fatalf("want one line that begins with the place, got %q", err)
			}
		}
		settings, err := parseFile("file", clean(data))
		check(err)
		for _, s := range settings {
			_, err := Parse(s)
			check(err)
		}
	})
}
