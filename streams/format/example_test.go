package format_test

import (
	"context"
	"log"
	"os"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/files"
	"github.com/watershed-hpc/watershed/streams/format"
)

// Read two columns of a spreadsheet's CSV in two splits, and write JSON Lines.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, columns := context.Background(), []string{"city", "amount"}
	list, err := files.List(ctx, []string{"testdata/sales.csv"})
	check(err)
	reader := format.Reader{Options: format.ReadOptions{Format: "csv", Columns: columns}}
	sources, err := format.Inspect(ctx, list, reader.Options, nil)
	check(err)
	writer, err := format.NewWriter(os.Stdout, format.WriteOptions{Format: "jsonl", Columns: columns}, true)
	check(err)

	src, out := sources[0], streams.NewWriter(1<<20, writer.Write)
	check(reader.Read(ctx, src, 0, src.Size/2, out))
	check(reader.Read(ctx, src, src.Size/2, src.Size, out))
	check(writer.Close())
	// Output:
	// {"city":"Lisbon","amount":1234.5}
	// {"city":"Zürich","amount":7.25}
}
