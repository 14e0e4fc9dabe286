package filters_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

type repeatOptions struct {
	Times int `option:"times" doc:"How often to repeat each key."`
}

// A job file can now say use = "repeat", and times = 3.
func init() {
	filters.Register("repeat", "Repeats each key.", repeatOptions{Times: 2}, func(o repeatOptions) (filters.Spec, error) {
		return filters.Map(func(r streams.Record, out *streams.Writer) error {
			return out.Emit(bytes.Repeat(r.Key, o.Times), r.Value)
		}), nil
	})
}

// This does by hand what the engine does with a registered filter.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	entry, err := filters.Registry.Lookup("repeat")
	check(err)
	spec, problems := entry.Build(map[string]any{"times": 3})
	if problems != nil {
		log.Fatal(problems)
	}
	out := streams.NewWriter(1<<20, func(b *streams.Batch) error {
		_, err := fmt.Printf("%s", b.Text())
		return err
	})
	instance, err := spec.Start(&filters.Context{Out: []*streams.Writer{out}})
	check(err)

	var batch streams.Batch
	batch.SetText([]byte("ha\tlaugh\nla\n"), streams.Origin{})
	check(instance.Process(0, &batch))
	check(out.Flush())
	// Output:
	// hahaha	laugh
	// lalala
}
