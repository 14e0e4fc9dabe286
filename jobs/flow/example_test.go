package flow_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/watershed-hpc/watershed/jobs"
	"github.com/watershed-hpc/watershed/jobs/flow"
)

// A program would give its flow to Main, and so have the whole command line.
func Example() {
	job, err := flow.Load(func(f *flow.Flow) {
		links := flow.Read(f, "../../examples/pagerank/links.tsv")
		ones := flow.Map(links, func(link string) flow.Pair[string, int] {
			_, to, _ := strings.Cut(link, "\t")
			return flow.KV(to, 1)
		})
		counts := flow.ReduceByKey(ones, func(a, b int) int { return a + b })
		popular := flow.Filter(counts, func(p flow.Pair[string, int]) bool { return p.Value > 3 })
		flow.Write(flow.Sort(popular), "-")
	})
	if err == nil {
		err = jobs.Run(context.Background(), job, jobs.Options{Quiet: true})
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// home	4
	// rivers	5
}
