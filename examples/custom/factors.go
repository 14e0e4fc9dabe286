package main

import (
	"fmt"
	"strconv"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

func factors(struct{}) (filters.Spec, error) {
	return filters.Map(func(r streams.Record, out *streams.Writer) error {
		n, err := strconv.ParseInt(string(r.Key), 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not a whole number", r.Key)
		}
		var digits [20]byte
		for n > 1 {
			p := smallestFactor(n)
			if err := out.Emit(strconv.AppendInt(digits[:0], p, 10), r.Key); err != nil {
				return err
			}
			for n%p == 0 {
				n /= p
			}
		}
		return nil
	}), nil
}

func smallestFactor(n int64) int64 {
	for p := int64(2); p <= n/p; p++ {
		if n%p == 0 {
			return p
		}
	}
	return n
}
