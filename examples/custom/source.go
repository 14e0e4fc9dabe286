package main

import (
	"errors"
	"strconv"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

type integersOptions struct {
	Last int `option:"last,required" doc:"The largest number to emit."`
}

func integers(o integersOptions) (filters.Spec, error) {
	if o.Last < 1 {
		return filters.Spec{}, streams.OptionError{Option: "last", Err: errors.New("must be at least 1")}
	}
	start := func(c *filters.Context) (filters.Filter, error) {
		return filters.Filter{Produce: func() error {
			var key []byte
			for n := 1 + c.Instance; n <= o.Last; n += c.Instances { // this instance's share
				key = strconv.AppendInt(key[:0], int64(n), 10)
				if err := c.Out[0].Emit(key, nil); err != nil {
					return err
				}
			}
			return nil
		}}, nil
	}
	return filters.Spec{Out: []string{"out"}, Start: start}, nil
}
