package plan

import (
	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

// step is the Spec of a node that the plan itself puts on a stream.
func step(start func(*filters.Context) (filters.Filter, error)) filters.Spec {
	return filters.Spec{In: make([]filters.Port, 1), Out: make([]string, 1), Start: start}
}

func rekey(fields int) filters.Spec {
	return step(func(c *filters.Context) (filters.Filter, error) {
		var view streams.Batch
		return filters.Filter{Process: func(_ int, b *streams.Batch) error {
			view.SetRekeyed(b, fields)
			return c.Out[0].Send(&view)
		}}, nil
	})
}

func relay() filters.Spec {
	return step(func(c *filters.Context) (filters.Filter, error) {
		return filters.Filter{Process: func(_ int, b *streams.Batch) error { return c.Out[0].Send(b) }}, nil
	})
}
