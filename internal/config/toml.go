package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf16"

	// The decoder proper tells no line numbers for values that parse.
	"github.com/pelletier/go-toml/v2/unstable"
)

const maxFileSize = 1 << 20

// readText returns a file's content as clean UTF-8. A file that is not
// required may be missing, or lie in a directory that is closed to us, as
// another user's home is after su.
func readText(path string, required bool) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	info, err := os.Stat(path)
	if !required {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
			return nil, nil
		}
		if err == nil && info.Mode()&fs.ModeNamedPipe != 0 { // opening it could block for ever
			return nil, fmt.Errorf("%s: is a pipe; replace it with a file", printable(path))
		}
	}
	f, err := os.Open(path)
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(f, maxFileSize+1))
		_ = f.Close()
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%s: this user may not read it; change its mode or owner", printable(path))
	case err != nil:
		return nil, fmt.Errorf("%s: %w; settings must be in a readable file", printable(path), errors.Unwrap(err))
	case len(data) > maxFileSize:
		return nil, fmt.Errorf("%s: larger than 1 MiB; check that it is the settings file", printable(path))
	}
	return clean(data), nil
}

// clean undoes what editors add: UTF-16, byte-order marks, CR line ends, and
// the Ctrl-Z with which old Windows tools end a file.
func clean(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	if order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	data = bytes.ReplaceAll(data, []byte("\ufeff"), nil)
	data = bytes.ReplaceAll(data, []byte("\r\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	data = bytes.TrimSuffix(data, []byte("\x1a"))

	text := make([]byte, 0, len(data))
	for line := range bytes.Lines(data) {
		text = append(appendTidy(text, bytes.TrimSpace(line)), '\n')
	}
	return text
}

// appendTidy appends line without two things that TOML refuses outside quotes:
// the no-break spaces of text copied from a web page, and a comment saved in a
// legacy code page.
func appendTidy(text, line []byte) []byte {
	var quote byte
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case quote == '"' && c == '\\' && i+1 < len(line):
			text = append(text, c)
			i++
			c = line[i]
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '#':
			return append(text, bytes.ToValidUTF8(line[i:], nil)...)
		case bytes.HasPrefix(line[i:], []byte("\u00a0")):
			i++
			c = ' '
		}
		text = append(text, c)
	}
	return text
}

// entry is one key and value of a TOML document.
type entry struct {
	key    []string // with the tables that it is in
	value  string   // a number is in decimal
	scalar bool
	path   string
	before []byte // the document up to the key
}

// source is PATH:LINE.
func (e entry) source() string {
	return printable(e.path) + ":" + strconv.Itoa(bytes.Count(e.before, []byte("\n"))+1)
}

// eachEntry calls visit for each entry of text, until it returns an error.
func eachEntry(path string, text []byte, visit func(entry) error) error {
	var walk func(table []string, pair *unstable.Node) error
	walk = func(table []string, pair *unstable.Node) error {
		key, offset := dottedKey(pair)
		e := entry{key: slices.Concat(table, key), path: path, before: text[:offset]}
		value := pair.Value()
		if value.Kind == unstable.InlineTable && len(table) == 0 && value.Child() != nil {
			for it := value.Children(); it.Next(); {
				if err := walk(e.key, it.Node()); err != nil {
					return err
				}
			}
			return nil
		}
		e.value, e.scalar = scalar(value)
		return visit(e)
	}

	var p unstable.Parser
	var table []string
	for p.Reset(text); p.NextExpression(); {
		node := p.Expression()
		if node.Kind != unstable.KeyValue {
			table, _ = dottedKey(node)
			table = table[:min(len(table), 2)] // no reader looks deeper
		} else if err := walk(table, node); err != nil {
			return err
		}
	}
	if bad, ok := errors.AsType[*unstable.ParserError](p.Error()); ok {
		return syntaxError(path, text, bad)
	}
	return p.Error()
}

func dottedKey(node *unstable.Node) (key []string, offset uint32) {
	for it := node.Key(); it.Next(); {
		key, offset = append(key, string(it.Node().Data)), it.Node().Raw.Offset
	}
	return key, offset
}

func scalar(node *unstable.Node) (string, bool) {
	text := string(node.Data)
	switch node.Kind {
	case unstable.Array, unstable.InlineTable:
		return "", false
	case unstable.Integer:
		if n, err := strconv.ParseInt(text, 0, 64); err == nil {
			text = strconv.FormatInt(n, 10)
		}
	case unstable.Float:
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			text = strconv.FormatFloat(x, 'f', -1, 64)
		}
	}
	return text, true
}

func syntaxError(path string, text []byte, bad *unstable.ParserError) error {
	// Highlight is a slice of text, so their capacities give its place.
	offset := len(bytes.TrimSuffix(text, []byte("\n")))
	if len(bad.Highlight) > 0 {
		offset = min(max(cap(text)-cap(bad.Highlight), 0), offset)
	}
	start := bytes.LastIndexByte(text[:offset], '\n') + 1
	line, _, _ := strings.Cut(string(text[start:]), "\n")

	// Only our own keys' lines are quoted: another tool's file holds API keys.
	fix := `write each setting as key = "value"`
	if i := strings.IndexAny(line, "=:"); i > 0 {
		key := strings.TrimSpace(line[:i])
		value, _, _ := strings.Cut(line[i+1:], "#")
		value = strings.Trim(strings.TrimSpace(value), `"'“”‘’;,`)
		if (optionForKey(key) != nil || key == gptmeKey) && value != "" {
			fix = fmt.Sprintf("write it as %s = %.64q", key, value)
		}
	}
	return fmt.Errorf("%s: not valid TOML (%s); %s", entry{path: path, before: text[:start]}.source(), printable(bad.Message), fix)
}

// printable keeps control characters away from the terminal.
func printable(s string) string {
	if strings.ContainsFunc(s, unicode.IsControl) {
		return strconv.Quote(s)
	}
	return s
}
