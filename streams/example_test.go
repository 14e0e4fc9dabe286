package streams_test

import (
	"fmt"

	"github.com/watershed-hpc/watershed/streams"
)

// A batch is read in place, and a Writer gathers what is made of it.
func Example() {
	var in streams.Batch
	in.SetText([]byte("apples\t3\r\npears\t5"), streams.Origin{File: 1})

	out := streams.NewWriter(1<<20, func(b *streams.Batch) error {
		for i, r := range b.All() {
			fmt.Printf("%s %s, from byte %d\n", r.Key, r.Value, b.Origin(i).Offset)
		}
		return nil
	})
	for i, r := range in.All() {
		_ = out.EmitFrom(in.Origin(i), streams.Record{Key: r.Value, Value: r.Key}) // Flush repeats any error
	}
	if err := out.Flush(); err != nil {
		fmt.Println(err)
	}
	// Output:
	// 3 apples, from byte 0
	// 5 pears, from byte 10
}

func ExampleBind() {
	options := struct {
		Memory streams.Size `option:"memory"`
		Kind   string       `option:"kind" choices:"inner,left"`
	}{Kind: "inner"}
	problems := streams.Bind(&options, map[string]any{"memory": "2G", "kind": "lfet"})
	fmt.Println(options.Memory, problems)
	// Output: 2 GiB [kind: unknown kind "lfet" (did you mean "left"?)]
}
