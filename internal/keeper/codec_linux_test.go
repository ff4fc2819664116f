package keeper

import (
	"fmt"
	"hash/crc32"
	"math"
	"reflect"
	"testing"

	"github.com/memcap/memcap/internal/gate"
	"github.com/memcap/memcap/internal/spawn"
)

func TestCodec(t *testing.T) {
	for _, sent := range []any{
		&order{Kind: orderStart, Targets: []int{-1, 0}, Plan: Plan{
			Args: []string{"", "\xff\x00"}, Swap: -1, KillTree: true, Ignored: 1 << 63,
			Rlimits: []gate.Rlimit{{Resource: 9, Soft: 1, Hard: math.MaxUint64}},
		}},
		&Note{Kind: Ended, Status: 9, Evidence: Evidence{Killed: ForPool, Victims: []Process{{1, "jq", 1 << 40}}}},
	} {
		value := reflect.ValueOf(sent).Elem()
		data, got := encode(nil, value), reflect.New(value.Type())
		if rest, err := decode(data, got.Elem()); err != nil || len(rest) > 0 || !reflect.DeepEqual(got.Interface(), sent) {
			t.Errorf("got %+v, %v; want %+v", got, err, sent)
		}
		for n := range data {
			if _, err := decode(data[:n], reflect.New(value.Type()).Elem()); err == nil {
				t.Errorf("%d of %d bytes were taken for a message", n, len(data))
			}
		}
	}
}

func layout(t reflect.Type) (text string) {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			text += field.Name + " " + layout(field.Type) + ";"
		}
		return "{" + text + "}"
	case reflect.Slice:
		return "[]" + layout(t.Elem())
	}
	return t.Kind().String()
}

// The codec goes by position, so a keeper of another layout would take one
// limit for another.
func TestProtocolNamesTheLayout(t *testing.T) {
	const known = "--protocol=1 f4d63d0a"
	sum := crc32.ChecksumIEEE([]byte(layout(reflect.TypeFor[order]()) + layout(reflect.TypeFor[Note]())))
	if got := fmt.Sprintf("%s %08x", spawn.Protocol, sum); got != known {
		t.Errorf("the messages have changed: raise spawn.Protocol, then record it here; got %q", got)
	}
}
