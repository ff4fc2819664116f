package config

import (
	"errors"

	"github.com/memcap/memcap/internal/enclosing"
)

// Total returns the memory that a percentage is taken of: the smaller of RAM
// and the enclosing limit.
func Total() (int64, error) {
	ram := enclosing.RAM()
	if ram == 0 {
		return 0, errors.New("the size of RAM can't be read")
	}
	if limit := enclosing.Find().Limit; limit > 0 {
		return min(ram, limit), nil
	}
	return ram, nil
}
