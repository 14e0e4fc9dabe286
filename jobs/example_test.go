package jobs_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs"
	"github.com/watershed-hpc/watershed/streams"
)

func init() {
	filters.Register("shout", "Turns keys into capitals.", struct{}{}, func(struct{}) (filters.Spec, error) {
		return filters.Map(func(r streams.Record, out *streams.Writer) error {
			return out.Emit(bytes.ToUpper(r.Key), r.Value)
		}), nil
	})
}

// The job passes a file through the filter above, sorts it and prints it.
func Example() {
	job, err := jobs.Load("testdata/shout.toml", "input=testdata/verse.txt")
	if err != nil {
		log.Fatal(err)
	}
	err = jobs.Run(context.Background(), job, jobs.Options{Quiet: true})
	fmt.Println("status", jobs.ExitStatus(err))
	// Output:
	// DOWN TO THE RIVER
	// OUT TO THE SEA
	// RAIN ON THE RIDGE
	// status 0
}
