package classify

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"sync"
)

// triggers admit a line to matching, in either letter case. Each signature and
// each phrase needs one. The search is for its key, the eight bytes after the
// bar, so the bar stands where the text is rare in ordinary output.
var triggers = [...]string{
	"o|f memory", "o|f-memory", "o|f_memory", "out|ofmemory", "me|moryerror", "virtua|l memory", "dynami|c memory",
	"exhauste|d memory", "insufficien|t memory", "enoug|h memory", "too muc|h memory", "n|o memory", "mor|e memory",
	"|memory ex", "|memory full", "|memory alloc", "|memory limit", "|memory usage limit", "|memory size of", "out |of heap ", "|heap exhausted",
	"|t alloc ", "|o alloc ", "|allocate ", "|allocating", "|allocation fail", "|allocation err", "| oom in ",
	"|lloc fail", "|lloc: fail", "|lloc err", "|allocerr", "|alloc() ",
	"| malloc ", "|realloc ", "|bad_alloc", "| enomem\n", "| enomem\r", "| enomem ", "| enomem:", "| enomem,", "|(enomem)",
	"no|t reserve", "t|o reserve", "|map segment", "|map zero-fill", "|super carrier", "|stack limit", "|pari stack", "|8007000e",
	"cre|ate thread", "|new thread", "|new os thread", "|spawn thread", "thr|ead_create", "|libgomp: ", "|what():  r",
	"|schedinit", "|.doinit1(", "initializat|ion of vm", "python e|rror: init_", "handling of the |above exception",
	"|\nkilled\n", "|\nkilled\r", "|\rkilled\n", "|\rkilled\r", "| killed\n", "| killed\r", "|killed  ", "|killed signal", "|[killed]",
}

// The prefilter does not visit each byte. A key of eight bytes holds a five-byte
// gram at every alignment, so it is enough to hash every fourth position of the
// text. Only around a known gram is the whole key looked up, and only at a known
// key are triggers compared, so a common word such as "memory" costs little.
const (
	keySize  = 8
	gramSize = 5
	stride   = keySize - gramSize + 1
	// The tables are small enough for the first-level cache.
	gramBits = 15
	keyBits  = 12
	// foldBit makes ASCII letters lower case. It also merges some other bytes,
	// which lets a few more lines through and loses none.
	foldBit = 0x20
)

type prefilter struct {
	// offsets has bit n set if a gram with this hash starts n bytes into a key.
	offsets [1 << gramBits]uint8
	// slots maps a key's hash to its place in candidates, or to 0.
	slots      [1 << keyBits]uint8
	candidates [][]trigger
}

// A trigger is text with its key at keyAt.
type trigger struct {
	text  string
	keyAt int
	// start and end are its first and last eight bytes, for a quick refusal.
	start, end uint64
}

var sharedPrefilter = sync.OnceValue(func() *prefilter {
	f := &prefilter{candidates: make([][]trigger, 1, len(triggers)+1)}
	for _, t := range triggers {
		lead, rest, _ := strings.Cut(t, "|")
		text := []byte(lead + rest)
		key := folded(text[len(lead):])
		for n := range stride {
			f.offsets[hashGram(key>>(8*n))] |= 1 << n
		}
		slot := &f.slots[hashKey(key)]
		if *slot == 0 {
			*slot = uint8(len(f.candidates))
			f.candidates = append(f.candidates, nil)
		}
		f.candidates[*slot] = append(f.candidates[*slot], trigger{string(text), len(lead), folded(text), folded(text[len(text)-8:])})
	}
	return f
})

func folded(b []byte) uint64 { return binary.LittleEndian.Uint64(b) | foldBit*0x0101010101010101 }

// hashGram hashes the low five bytes of a word. The multiplier's low zeros push
// the other three out of the product.
func hashGram(word uint64) uint64 {
	const multiplier = 0x9e3779b97f << (64 - 8*gramSize)
	return word * multiplier >> (64 - gramBits)
}

func hashKey(word uint64) uint64 { return word * 0x9e3779b97f4a7c15 >> (64 - keyBits) }

// admits reports whether a line, with line ends around it, holds a trigger.
func (f *prefilter) admits(line []byte) bool {
	// The padding, which is in no trigger, lets whole blocks cover the line.
	const padding = "\n~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~"
	text := append(make([]byte, 0, 256), '\n')
	return f.index(append(append(text, line...), padding...)) >= 0
}

// index returns the position of the first key of a trigger in text, or -1.
// Nearly all of the scanner's time is spent here.
func (f *prefilter) index(text []byte) int {
	const block = 8 * stride
	i := 0
	for {
		var starts uint32
		if i, starts = f.nextBlock(text, i); starts == 0 {
			break
		}
		for starts != 0 {
			n := bits.LeadingZeros32(starts)
			if at := i + n - (stride - 1); at >= 0 && f.mayBeKey(text[at:]) && f.keyAt(text, at) {
				return at
			}
			starts &^= 1 << (31 - n)
		}
		i += block
	}
	for at := max(0, i-(stride-1)); at+keySize <= len(text); at++ {
		if f.mayBeKey(text[at:]) && f.keyAt(text, at) {
			return at
		}
	}
	return -1
}

// nextBlock finds the first 32 bytes from i on that hold a known gram. The bits
// of starts, from the top, say where keys may start, from three bytes before the
// block. They are zero if too little text is left.
func (f *prefilter) nextBlock(text []byte, i int) (block int, starts uint32) {
	o := &f.offsets
	for ; i+36 <= len(text); i += 32 {
		b := (*[36]byte)(text[i : i+36])
		if o[hashGram(folded(b[0:]))]|o[hashGram(folded(b[4:]))]|o[hashGram(folded(b[8:]))]|o[hashGram(folded(b[12:]))]|
			o[hashGram(folded(b[16:]))]|o[hashGram(folded(b[20:]))]|o[hashGram(folded(b[24:]))]|o[hashGram(folded(b[28:]))] == 0 {
			continue
		}
		// Looking again is cheaper than keeping eight values alive in the loop.
		return i, f.keyStarts(b)
	}
	return i, 0
}

func (f *prefilter) keyStarts(b *[36]byte) uint32 {
	o := &f.offsets
	return uint32(o[hashGram(folded(b[0:]))])<<28 | uint32(o[hashGram(folded(b[4:]))])<<24 |
		uint32(o[hashGram(folded(b[8:]))])<<20 | uint32(o[hashGram(folded(b[12:]))])<<16 |
		uint32(o[hashGram(folded(b[16:]))])<<12 | uint32(o[hashGram(folded(b[20:]))])<<8 |
		uint32(o[hashGram(folded(b[24:]))])<<4 | uint32(o[hashGram(folded(b[28:]))])
}

func (f *prefilter) mayBeKey(text []byte) bool { return f.slots[hashKey(folded(text))] != 0 }

// keyAt reports whether text has a whole trigger with its key at this position.
func (f *prefilter) keyAt(text []byte, at int) bool {
	candidates := f.candidates[f.slots[hashKey(folded(text[at:]))]]
	for n := range candidates {
		t := &candidates[n]
		from := at - t.keyAt
		if to := from + len(t.text); from >= 0 && to <= len(text) &&
			folded(text[from:]) == t.start && folded(text[to-8:]) == t.end && equalFolded(text[from:to], t.text) {
			return true
		}
	}
	return false
}

func equalFolded(text []byte, want string) bool {
	for i, c := range text {
		if c|foldBit != want[i]|foldBit {
			return false
		}
	}
	return true
}
