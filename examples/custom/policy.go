package main

import (
	"errors"
	"hash/crc32"

	"github.com/watershed-hpc/watershed/streams"
)

type prefixOptions struct {
	Length int `option:"length" doc:"How many bytes of the key count."`
}

func prefix(o prefixOptions) (streams.Policy, error) {
	if o.Length < 1 {
		return streams.Policy{}, streams.OptionError{Option: "length", Err: errors.New("must be at least 1")}
	}
	route := func(_, parts int) streams.Router {
		return func(b *streams.Batch, part []int) {
			for i, r := range b.All() {
				start := r.Key[:min(o.Length, len(r.Key))]
				part[i] = int(crc32.ChecksumIEEE(start) % uint32(parts))
			}
		}
	}
	return streams.Policy{Spread: streams.ByKey, Route: route}, nil
}
