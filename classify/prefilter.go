package classify

import (
	"encoding/binary"
	"strings"
	"sync"
)

// triggers admit a line to matching, in either letter case. Each signature and
// each phrase needs one. The search is for the eight bytes after the bar, so
// the bar stands where the text is rare in ordinary output.
var triggers = [...]string{
	"o|f memory", "o|f-memory", "o|f_memory", "out|ofmemory", "me|moryerror", "virtua|l memory", "dynami|c memory",
	"exhauste|d memory", "insufficien|t memory", "enoug|h memory", "n|o memory", "mor|e memory",
	"|memory ex", "|memory full", "|memory alloc", "|memory limit", "|memory usage limit", "|memory size of", "out |of heap ", "|heap exhausted",
	"|t alloc ", "|o alloc ", "|allocate", "|allocati", "|lloc fail", "|lloc: fail", "|lloc err", "|allocerr", "|alloc() ",
	"| malloc ", "|realloc ", "|bad_alloc", "| enomem\n", "| enomem\r", "| enomem ", "| enomem:", "| enomem,", "|(enomem)",
	"no|t reserve", "t|o reserve", "|map segment", "|map zero-fill", "|super carrier", "|stack limit", "|pari stack", "|8007000e",
	"cre|ate thread", "|new thread", "|new os thread", "|spawn thread", "thr|ead_create", "|libgomp: ", "|what():  r",
	"|schedinit", "|.doinit1(", "initializat|ion of vm", "python e|rror: init_", "handling of the |above exception",
	"|\nkilled\n", "|\nkilled\r", "|\rkilled\n", "|\rkilled\r", "| killed\n", "| killed\r", "|killed  ", "|killed signal", "|[killed]",
}

// The prefilter does not visit each byte. Eight bytes hold a five-byte gram at
// every alignment, so it is enough to hash every fourth position of the text.
const (
	gramSize = 5
	stride   = 4
	hashBits = 15
	// foldBit makes ASCII letters lower case. It also merges some other bytes,
	// which lets a few more lines through and loses none.
	foldBit = 0x20
)

type prefilter struct {
	// used maps a hash to its place in grams, or to 0. Bytes keep the table
	// small enough for the first-level cache.
	used  [1 << hashBits]uint8
	grams [][]gram
}

// A gram is the part of a trigger that starts at offset.
type gram struct {
	trigger string
	offset  int
	// start is the trigger's first eight bytes, for a quick refusal.
	start uint64
}

var sharedPrefilter = sync.OnceValue(func() *prefilter {
	f := &prefilter{grams: make([][]gram, 1, 256)}
	for _, t := range triggers {
		lead, rest, _ := strings.Cut(t, "|")
		for i := range stride {
			var word [8]byte
			copy(word[:gramSize], rest[i:])
			slot := &f.used[hashGram(word[:])]
			if *slot == 0 {
				*slot = uint8(len(f.grams))
				f.grams = append(f.grams, nil)
			}
			f.grams[*slot] = append(f.grams[*slot], gram{lead + rest, len(lead) + i, folded([]byte(lead + rest))})
		}
	}
	return f
})

// hashGram hashes the first five of eight bytes. The multiplier's low zeros
// push the other three out of the product.
func hashGram(b []byte) uint64 {
	const multiplier = 0x9e3779b97f << (64 - 8*gramSize)
	return folded(b) * multiplier >> (64 - hashBits)
}

func folded(b []byte) uint64 { return binary.LittleEndian.Uint64(b) | foldBit*0x0101010101010101 }

// index returns the position of a gram of the first trigger in text, or -1.
func (f *prefilter) index(text []byte) int {
	for i := 0; ; i += stride {
		i += f.skip(text[i:])
		if i+gramSize > len(text) {
			return -1
		}
		word := text[i:]
		if len(word) < 8 {
			var padded [8]byte
			copy(padded[:], word)
			word = padded[:]
		}
		grams := f.grams[f.used[hashGram(word)]]
		for n := range grams {
			g := &grams[n]
			if at := i - g.offset; at >= 0 && at+8 <= len(text) && folded(text[at:]) == g.start && hasFoldedPrefix(text[at:], g.trigger) {
				return i
			}
		}
	}
}

// skip passes over the grams at the start of text that are no trigger's. Nearly
// all of the scanner's time is spent here.
func (f *prefilter) skip(text []byte) int {
	u := &f.used
	i := 0
	for ; i+36 <= len(text); i += 32 {
		b := (*[36]byte)(text[i : i+36])
		if u[hashGram(b[0:])]|u[hashGram(b[4:])]|u[hashGram(b[8:])]|u[hashGram(b[12:])]|
			u[hashGram(b[16:])]|u[hashGram(b[20:])]|u[hashGram(b[24:])]|u[hashGram(b[28:])] != 0 {
			break
		}
	}
	for i+8 <= len(text) && u[hashGram(text[i:])] == 0 {
		i += stride
	}
	return i
}

func hasFoldedPrefix(text []byte, prefix string) bool {
	if len(text) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if text[i]|foldBit != prefix[i]|foldBit {
			return false
		}
	}
	return true
}
