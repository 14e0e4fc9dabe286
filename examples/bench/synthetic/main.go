// Synthetic is watershed with three filters that do next to nothing, so that
// the benchmark can time the engine alone. Its job files are in ../jobs.
package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs"
	"github.com/watershed-hpc/watershed/streams"
)

func main() {
	filters.Register("generate", "Emits records of one size, each with a key of its own.", generateOptions{}, generate)
	filters.Register("tally", "Says how much has come.", tallyOptions{}, tally)
	filters.Register("idle", "Goes through supersteps, and says how many.", idleOptions{}, idle)
	jobs.Main()
}

const keySize = 8

type generateOptions struct {
	Records int `option:"records,required" doc:"How many all instances emit together."`
	Size    int `option:"size,required" doc:"The bytes of key and value together."`
}

func generate(o generateOptions) (filters.Spec, error) {
	if o.Size < keySize {
		return filters.Spec{}, streams.OptionError{Option: "size", Err: errors.New("the key alone takes 8 bytes")}
	}
	return filters.Spec{Out: []string{"out"}, Start: func(c *filters.Context) (filters.Filter, error) {
		return filters.Filter{Produce: func() error {
			key, value := make([]byte, keySize), bytes.Repeat([]byte("x"), o.Size-keySize)
			for n := c.Instance; n < o.Records; n += c.Instances {
				binary.LittleEndian.PutUint64(key, uint64(n))
				if err := c.Out[0].Emit(key, value); err != nil {
					return err
				}
			}
			return nil
		}}, nil
	}}, nil
}

type tallyOptions struct {
	Bytes bool `option:"bytes" doc:"Also visit every record, and add up their sizes."`
}

func tally(o tallyOptions) (filters.Spec, error) {
	start := func(c *filters.Context) (filters.Filter, error) {
		var records, size int
		process := func(_ int, b *streams.Batch) error {
			records += b.Len()
			if o.Bytes {
				for _, r := range b.All() {
					size += len(r.Key) + len(r.Value)
				}
			}
			return nil
		}
		return filters.Filter{Process: process, Finish: func() error {
			if err := report(c.Out[0], "records", records); err != nil || !o.Bytes {
				return err
			}
			return report(c.Out[0], "bytes", size)
		}}, nil
	}
	return filters.Spec{In: []filters.Port{{Name: "in"}}, Out: []string{"out"}, Start: start}, nil
}

type idleOptions struct {
	Supersteps int `option:"supersteps,required" doc:"After how many it votes to halt."`
}

func idle(o idleOptions) (filters.Spec, error) {
	start := func(c *filters.Context) (filters.Filter, error) {
		seen := 0
		return filters.Filter{
			Superstep: func(int) (bool, error) {
				seen++
				return seen >= o.Supersteps, nil
			},
			Finish: func() error { return report(c.Out[1], "instance "+strconv.Itoa(c.Instance), seen) },
		}, nil
	}
	return filters.Spec{In: []filters.Port{{Name: "in"}}, Out: []string{"again", "done"}, Iterates: true, Start: start}, nil
}

func report(out *streams.Writer, name string, n int) error {
	return out.Emit([]byte(name), []byte(strconv.Itoa(n)))
}
