package knn_test

import (
	"fmt"
	"log"

	"github.com/watershed-hpc/watershed/filters"
	_ "github.com/watershed-hpc/watershed/filters/knn"
	"github.com/watershed-hpc/watershed/streams"
)

// start makes one instance of a filter, as the engine would.
func start(name string, sink func(*streams.Batch) error) (filters.Filter, *streams.Writer) {
	entry, err := filters.Registry.Lookup(name)
	check(err)
	spec, problems := entry.Build(map[string]any{"k": 3})
	if problems != nil {
		log.Fatal(problems)
	}
	out := streams.NewWriter(1<<20, sink)
	f, err := spec.Start(&filters.Context{Instances: 1, In: make([]streams.Spread, len(spec.In)), Out: []*streams.Writer{out}, Memory: 1 << 20})
	check(err)
	return f, out
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	merge, labels := start("knn-merge", func(b *streams.Batch) error {
		_, err := fmt.Printf("%s", b.Text())
		return err
	})
	compare, candidates := start("knn-compare", func(b *streams.Batch) error { return merge.Process(0, b) })

	train := "0,0,alder\n0,1,alder\n5,5,birch\n5,6,birch\n"
	test := "id1\t1,1\nid2\t4,4\n"
	for port, lines := range []string{train, test} {
		var b streams.Batch
		b.SetText([]byte(lines), streams.Origin{})
		check(compare.Process(port, &b))
		check(compare.InputHalted(port))
	}
	check(candidates.Flush())
	check(labels.Flush())
	// Output:
	// 1,1	alder
	// 4,4	birch
}
