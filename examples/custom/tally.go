package main

import (
	"fmt"
	"strconv"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

func tally(struct{}) (filters.Spec, error) {
	return filters.Spec{
		In:       []filters.Port{{Name: "in", Policy: "labeled"}}, // it needs all records of a key
		Out:      []string{"out"},
		KeepsKey: true,
		Holds:    true,
		Start: func(c *filters.Context) (filters.Filter, error) {
			t := &tallier{c: c, totals: map[string]*total{}}
			return filters.Filter{Process: t.process, Finish: t.finish}, nil
		},
	}, nil
}

type total struct{ count, sum int64 }

// A tallier is the state of one instance.
type tallier struct {
	c      *filters.Context
	totals map[string]*total
}

func (t *tallier) process(_ int, b *streams.Batch) error {
	for i, r := range b.All() {
		n, err := strconv.ParseInt(string(r.Value), 10, 32)
		if err != nil {
			if err := t.c.Bad(b, i, fmt.Errorf("value %q is not a 32-bit whole number", r.Value)); err != nil {
				return err
			}
			continue
		}
		sofar := t.totals[string(r.Key)]
		if sofar == nil {
			sofar = &total{}
			t.totals[string(r.Key)] = sofar // a copy: the batch's bytes are only lent
		}
		sofar.count++
		sofar.sum += n
	}
	return nil
}

func (t *tallier) finish() error {
	t.c.Count("keys", int64(len(t.totals)))
	for key, total := range t.totals {
		if err := t.c.Out[0].Emit([]byte(key), fmt.Appendf(nil, "%d\t%d", total.count, total.sum)); err != nil {
			return err
		}
	}
	return nil
}
