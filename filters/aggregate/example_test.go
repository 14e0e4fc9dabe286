package aggregate_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/watershed-hpc/watershed/filters"
	_ "github.com/watershed-hpc/watershed/filters/aggregate"
	"github.com/watershed-hpc/watershed/streams"
)

// Importing the package registers its filters. This runs sum as the engine would.
func Example() {
	entry, err := filters.Registry.Lookup("sum")
	if err != nil {
		log.Fatal(err)
	}
	spec, _ := entry.Build(nil)
	out := streams.NewWriter(1<<20, func(b *streams.Batch) error {
		_, err := fmt.Printf("%s", b.Text())
		return err
	})
	sum, err := spec.Start(&filters.Context{Context: context.Background(), Out: []*streams.Writer{out}, Memory: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	var batch streams.Batch
	batch.SetText([]byte("apples\t0.1\napples\t0.2\n"), streams.Origin{})
	if err := errors.Join(sum.Process(0, &batch), sum.Finish(), out.Flush(), sum.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: apples	0.3
}
