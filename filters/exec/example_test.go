package exec_test

import (
	"fmt"

	"github.com/watershed-hpc/watershed/filters"
)

// A Hadoop reducer needs each key at one instance, and its port says so.
func Example() {
	entry, err := filters.Registry.Lookup("exec")
	if err != nil {
		panic(err)
	}
	spec, problems := entry.Build(map[string]any{"command": []any{"python3", "reduce.py"}, "grouped": true})
	fmt.Println(spec.In[0].Policy, len(problems))
	// Output: labeled 0
}
