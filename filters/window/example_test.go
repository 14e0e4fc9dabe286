package window_test

import (
	"fmt"

	"github.com/watershed-hpc/watershed/filters"
	_ "github.com/watershed-hpc/watershed/filters/window"
)

// Importing the package lets a job file say use = "window".
func Example() {
	entry, err := filters.Registry.Lookup("window")
	if err != nil {
		fmt.Println(err)
		return
	}
	spec, problems := entry.Build(map[string]any{"size": "5m", "slide": "1m", "aggregate": "mean"})
	fmt.Println(spec.In[0].Policy, problems)
	// Output: labeled []
}
