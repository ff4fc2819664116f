package keeper

import (
	"encoding/binary"
	"errors"
	"reflect"
)

// Messages are their fields in order, as varints and counted strings and lists.
// encoding/json would mangle arguments that are not UTF-8, and both it and gob
// cost each run more to warm up than the messages take to send.

func encode(b []byte, v reflect.Value) []byte {
	switch {
	case v.CanInt():
		return binary.AppendVarint(b, v.Int())
	case v.CanUint():
		return binary.AppendVarint(b, int64(v.Uint()))
	case v.Kind() == reflect.Bool && v.Bool():
		return binary.AppendVarint(b, 1)
	case v.Kind() == reflect.Bool:
		return binary.AppendVarint(b, 0)
	case v.Kind() == reflect.String:
		return append(binary.AppendVarint(b, int64(v.Len())), v.String()...)
	case v.Kind() == reflect.Slice:
		b = binary.AppendVarint(b, int64(v.Len()))
		for i := range v.Len() {
			b = encode(b, v.Index(i))
		}
	default:
		for i := range v.NumField() {
			b = encode(b, v.Field(i))
		}
	}
	return b
}

var errGarbled = errors.New("garbled message")

func decode(b []byte, v reflect.Value) (rest []byte, err error) {
	if v.Kind() == reflect.Struct {
		for i := 0; i < v.NumField() && err == nil; i++ {
			b, err = decode(b, v.Field(i))
		}
		return b, err
	}
	n, size := binary.Varint(b)
	if size <= 0 {
		return nil, errGarbled
	}
	switch b = b[size:]; {
	case v.CanInt():
		v.SetInt(n)
	case v.CanUint():
		v.SetUint(uint64(n))
	case v.Kind() == reflect.Bool:
		v.SetBool(n != 0)
	case n < 0 || n > int64(len(b)):
		return nil, errGarbled
	case v.Kind() == reflect.String:
		v.SetString(string(b[:n]))
		b = b[n:]
	default:
		v.Grow(int(n))
		v.SetLen(int(n))
		for i := 0; i < int(n) && err == nil; i++ {
			b, err = decode(b, v.Index(i))
		}
	}
	return b, err
}
