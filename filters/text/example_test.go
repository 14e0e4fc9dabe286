package text_test

import (
	"fmt"
	"log"

	"github.com/watershed-hpc/watershed/filters"
	_ "github.com/watershed-hpc/watershed/filters/text"
	"github.com/watershed-hpc/watershed/streams"
)

// A job file would say use = "words", and lowercase = true.
func Example() {
	entry, err := filters.Registry.Lookup("words")
	if err != nil {
		log.Fatal(err)
	}
	spec, _ := entry.Build(map[string]any{"lowercase": true})
	out := streams.NewWriter(1<<20, func(b *streams.Batch) error {
		_, err := fmt.Printf("%s", b.Text())
		return err
	})
	words, err := spec.Start(&filters.Context{Out: []*streams.Writer{out}, MaxRecord: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	var batch streams.Batch
	batch.SetText([]byte("Rain, après rain.\n"), streams.Origin{})
	if err := words.Process(0, &batch); err != nil {
		log.Fatal(err)
	}
	// Output:
	// rain	1
	// après	1
	// rain	1
}
