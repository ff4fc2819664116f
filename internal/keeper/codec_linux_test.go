package keeper

import (
	"math"
	"reflect"
	"testing"

	"github.com/memcap/memcap/internal/gate"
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
