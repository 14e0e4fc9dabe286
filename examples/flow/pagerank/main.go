// Pagerank ranks pages, given a line "from⇥to" for each link between them.
package main

import (
	"errors"
	"math"
	"strings"

	"github.com/watershed-hpc/watershed/jobs/flow"
)

type rank = flow.Pair[string, float64]
type page = flow.Pair[string, []string] // with those that it links to

func main() { flow.Main(pageRank) }

func pageRank(f *flow.Flow) {
	links := flow.FlatMap(flow.Read(f, flow.Param(f, "input", flow.Beside("../../pagerank/links.tsv"))), func(line string, emit func(page)) error {
		from, to, ok := strings.Cut(line, "\t")
		if !ok {
			return errors.New("want two pages with a tab between them")
		}
		emit(page{Key: from, Value: []string{to}})
		emit(page{Key: to})
		return nil
	})
	pages := flow.ReduceByKey(links, func(a, b []string) []string { return append(a, b...) })
	ranks := flow.Iterate(flow.Map(pages, func(p page) rank { return flow.KV(p.Key, 1.0) }), 200, func(ranks flow.Stream[rank]) flow.Stream[rank] {
		shares := flow.FlatMap(flow.Join(ranks, pages), func(p flow.Pair[string, flow.Pair[float64, []string]], emit func(rank)) error {
			emit(flow.KV(p.Key, 0.15))
			for _, to := range p.Value.Value {
				emit(flow.KV(to, 0.85*p.Value.Key/float64(len(p.Value.Value))))
			}
			return nil
		})
		next := flow.ReduceByKey(shares, func(a, b float64) float64 { return a + b })
		moved := func(p flow.Pair[string, flow.Pair[float64, float64]]) float64 {
			return math.Abs(p.Value.Key - p.Value.Value)
		}
		flow.Until(flow.Total(flow.Join(ranks, next), moved), func(change float64) bool { return change < 1e-6 })
		return next
	}, nil)
	// Scaling to a sum of 1 also shares out the rank of pages without links.
	total := flow.Total(ranks, func(r rank) float64 { return r.Value })
	flow.Write(flow.Broadcast(ranks, total, func(r rank, total []float64, emit func(rank)) error {
		emit(flow.KV(r.Key, r.Value/total[0]))
		return nil
	}), flow.Param(f, "output", "out/flow-pagerank"))
}
