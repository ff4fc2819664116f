package classify

import (
	"encoding/binary"
	"sync"
)

// The prefilter finds the rare lines that deserve a look without visiting each
// byte. A trigger of at least seven bytes holds a four-byte gram at every
// alignment, so it is enough to hash every fourth position of the text.
const (
	gramSize   = 4
	stride     = 4
	minTrigger = gramSize + stride - 1
	hashBits   = 14
	// foldBit makes ASCII letters lower case. It also merges some other bytes,
	// which lets a few more lines through and loses none.
	foldBit = 0x20
)

type prefilter struct {
	// slots maps a gram's hash to the head of its chain in grams, or to 0.
	slots [1 << hashBits]uint8
	grams []gram
}

// A gram is one of a trigger's first four, at offset within it.
type gram struct {
	trigger string
	offset  int
	next    uint8
}

var sharedPrefilter = sync.OnceValue(func() *prefilter {
	f := &prefilter{grams: make([]gram, 1, 1+stride*len(triggers))}
	for _, t := range triggers {
		for offset := range stride {
			slot := &f.slots[hashGram([]byte(t[offset:offset+gramSize]))]
			f.grams = append(f.grams, gram{t, offset, *slot})
			*slot = uint8(len(f.grams) - 1)
		}
	}
	return f
})

func hashGram(b []byte) uint32 {
	return (binary.LittleEndian.Uint32(b) | foldBit*0x01010101) * 0x9e3779b1 >> (32 - hashBits)
}

// index returns a position inside the first trigger in text, or -1.
func (f *prefilter) index(text []byte) int {
	const block = 8 * stride
	for i := 0; ; {
		i += f.skip(text[i:])
		for end := i + block; i < end; i += stride {
			if i+gramSize > len(text) {
				return -1
			}
			for n := f.slots[hashGram(text[i:])]; n != 0; n = f.grams[n].next {
				if g := &f.grams[n]; i >= g.offset && hasFoldedPrefix(text[i-g.offset:], g.trigger) {
					return i
				}
			}
		}
	}
}

// skip returns the length of the leading blocks of text in which no gram is a
// trigger's. Nearly all of the scanner's time is spent here.
func (f *prefilter) skip(text []byte) int {
	s := &f.slots
	i := 0
	for ; i+32 <= len(text); i += 32 {
		b := (*[32]byte)(text[i : i+32])
		if s[hashGram(b[0:])]|s[hashGram(b[4:])]|s[hashGram(b[8:])]|s[hashGram(b[12:])]|
			s[hashGram(b[16:])]|s[hashGram(b[20:])]|s[hashGram(b[24:])]|s[hashGram(b[28:])] != 0 {
			break
		}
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
