// Components labels each node of a graph with the least node that it is
// connected to, given a line "a⇥b" for each edge.
//
//	go run ./examples/flow/components --set output=-
package main

import (
	"errors"
	"strings"

	"github.com/watershed-hpc/watershed/jobs/flow"
)

type pair = flow.Pair[string, string] // a node with its neighbour, or with its label

func main() { flow.Main(components) }

func components(f *flow.Flow) {
	edges := flow.FlatMap(flow.Read(f, flow.Param(f, "input", flow.Beside("../../components/edges.tsv"))), func(line string, emit func(pair)) error {
		a, b, ok := strings.Cut(line, "\t")
		if !ok {
			return errors.New("want two nodes with a tab between them")
		}
		emit(flow.KV(a, b))
		emit(flow.KV(b, a))
		return nil
	})
	start := flow.Map(edges, func(e pair) pair { return flow.KV(e.Key, e.Key) })
	labels := flow.IterateDelta(start, 0, func(changed flow.Stream[pair]) flow.Stream[pair] {
		// Each neighbour of a changed node is offered that node's label.
		return flow.Map(flow.Join(edges, changed), func(p flow.Pair[string, pair]) pair { return p.Value })
	}, func(a, b string) string { return min(a, b) })
	flow.Write(labels, flow.Param(f, "output", "out/flow-components"))
}
