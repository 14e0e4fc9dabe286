package order_test

import (
	"fmt"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

// A left join may get its right side by broadcast, but not its left.
func Example() {
	entry, err := filters.Registry.Lookup("join")
	if err != nil {
		panic(err)
	}
	spec, _ := entry.Build(map[string]any{"kind": "left"})
	fmt.Println(spec.Check([]streams.Spread{streams.Scattered, streams.Broadcast}) == nil)
	fmt.Println(spec.Check([]streams.Spread{streams.Broadcast, streams.Scattered}) == nil)
	// Output:
	// true
	// false
}
