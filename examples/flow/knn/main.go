// Knn labels each test point by its k nearest training points, as a flow.
//
//	go run ./examples/flow/knn --set k=3 --set output=-
package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/watershed-hpc/watershed/jobs/flow"
)

func main() { flow.Main(knn) }

type point struct {
	at   []float64
	text string // the label of a training point, or the line of a test point
}

type neighbour struct {
	distance float64
	label    string
}

func knn(f *flow.Flow) {
	k := flow.Param(f, "k", 5)
	train := flow.FlatMap(flow.Read(f, flow.Param(f, "train", flow.Beside("../../knn/train.csv"))), func(line string, emit func(point)) error {
		cut := strings.LastIndexByte(line, ',')
		return parse(line[:max(cut, 0)], line[cut+1:], emit)
	})
	test := flow.FlatMap(flow.Read(f, flow.Param(f, "test", flow.Beside("../../knn/test.csv"))), func(line string, emit func(point)) error {
		return parse(line, line, emit)
	})
	labels := flow.Broadcast(test, train, func(p point, train []point, emit func(flow.Pair[string, string])) error {
		if k < 1 || len(train) == 0 {
			return errors.New("a vote needs a k of at least 1, and some training points")
		}
		var nearest []neighbour
		for _, t := range train {
			if len(t.at) != len(p.at) {
				return fmt.Errorf("%s has %d coordinates, but a training point has %d", p.text, len(p.at), len(t.at))
			}
			n := neighbour{label: t.text}
			for i, x := range t.at {
				n.distance += (x - p.at[i]) * (x - p.at[i])
			}
			if i, _ := slices.BinarySearchFunc(nearest, n, nearer); i < k {
				nearest = slices.Insert(nearest[:min(len(nearest), k-1)], i, n)
			}
		}
		votes, best := map[string]int{}, nearest[0].label
		for _, n := range nearest {
			if votes[n.label]++; votes[n.label] > votes[best] || votes[n.label] == votes[best] && n.label < best {
				best = n.label
			}
		}
		emit(flow.KV(p.text, best))
		return nil
	})
	flow.Write(labels, flow.Param(f, "output", "out/flow-knn"))
}

func nearer(a, b neighbour) int {
	return cmp.Or(cmp.Compare(a.distance, b.distance), strings.Compare(a.label, b.label))
}

func parse(coordinates, text string, emit func(point)) error {
	p := point{text: text}
	for field := range strings.SplitSeq(coordinates, ",") {
		x, err := strconv.ParseFloat(field, 64)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return fmt.Errorf("%.40q is not a number", field)
		}
		p.at = append(p.at, x)
	}
	emit(p)
	return nil
}
