// Kmeans finds the centres and sizes of three clusters, given a line "x,y" for each point.
package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/watershed-hpc/watershed/jobs/flow"
)

type point struct{ x, y, weight float64 }
type centre = flow.Pair[string, point]

func main() { flow.Main(kMeans) }

func distance(a, b point) float64 { return math.Hypot(a.x-b.x, a.y-b.y) }

func kMeans(f *flow.Flow) {
	points := flow.FlatMap(flow.Read(f, flow.Param(f, "input", flow.Beside("../../kmeans/points.csv"))), func(line string, emit func(point)) error {
		p := point{weight: 1}
		if _, err := fmt.Sscanf(line+"\n", "%g,%g\n", &p.x, &p.y); err != nil {
			return fmt.Errorf("want a point as x,y: %w", err)
		}
		emit(p)
		return nil
	})
	start := flow.Values(f, flow.KV("a", point{}), flow.KV("b", point{x: 1}), flow.KV("c", point{y: 1}))
	centres := flow.Iterate(start, flow.Param(f, "rounds", 100), func(centres flow.Stream[centre]) flow.Stream[centre] {
		members := flow.Broadcast(points, centres, func(p point, centres []centre, emit func(centre)) error {
			nearest := slices.MinFunc(centres, func(a, b centre) int {
				return cmp.Or(cmp.Compare(distance(p, a.Value), distance(p, b.Value)), cmp.Compare(a.Key, b.Key))
			})
			emit(flow.KV(nearest.Key, p))
			return nil
		})
		next := flow.ReduceByKey(members, func(a, b point) point {
			weight := a.weight + b.weight
			return point{(a.x*a.weight + b.x*b.weight) / weight, (a.y*a.weight + b.y*b.weight) / weight, weight}
		})
		moved := func(c flow.Pair[string, flow.Pair[point, point]]) float64 {
			return distance(c.Value.Key, c.Value.Value)
		}
		flow.Until(flow.Total(flow.Join(centres, next), moved), func(total float64) bool { return total < 1e-9 })
		return next
	}, nil)
	flow.Write(centres, flow.Param(f, "output", "out/flow-kmeans"))
}
