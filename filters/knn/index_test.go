package knn

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// With small whole numbers nothing is rounded, so all kernels must agree to the bit.
func TestKernelsAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func(n int) []float32 {
		s := make([]float32, n)
		for i := range s {
			s[i] = float32(r.IntN(9) - 4)
		}
		return s
	}
	for dims := 1; dims < 70; dims++ {
		tile, group, limits := random((dims+1)*blockLen), random(dims*groupLen), (*[groupLen]float32)(random(groupLen))
		limits[r.IntN(groupLen)], limits[r.IntN(groupLen)] = float32(math.NaN()), float32(math.Inf(1))
		var want tileResult
		scorePortable(tile, group, limits, &want)
		for _, kernel := range kernels {
			var got tileResult
			if kernel.run(tile, group, limits, &got); got != want {
				t.Fatalf("%s, %d dimensions:\n got %v\nwant %v", kernel.name, dims, got, want)
			}
		}
	}
}

func TestPartitionsAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for n := range 70 {
		values := make([]float64, n)
		for i := range values {
			values[i] = float64(r.IntN(9) - 4)
		}
		split := func(fn func([]float64, float64, []float64, []float64) (int, int)) string {
			low, high := append(slices.Clone(values), make([]float64, partitionSlack)...), make([]float64, n+partitionSlack)
			below, above := fn(low[:n], 1, low, high)
			return fmt.Sprint(low[:below], high[:above])
		}
		if got, want := split(partition), split(partitionPortable); got != want {
			t.Errorf("%v: got %s, want %s", values, got, want)
		}
	}
}

type rankedPoint struct {
	distance float64
	label    int32
}

func inOrder(points []rankedPoint) []rankedPoint {
	slices.SortFunc(points, func(a, b rankedPoint) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.label, b.label))
	})
	return points
}

// A vote would hide most wrong neighbours, so this compares them all.
func TestIndexesFindTheNearest(t *testing.T) {
	for name, shape := range shapes {
		for _, c := range []struct{ n, dims, k int }{{700, 2, 20}, {333, 3, 1}, {500, 9, 7}, {200, 64, 50}, {320, 6, 300}} {
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				r := rand.New(rand.NewPCG(uint64(c.n), uint64(len(name))))
				coordinates := make([]float64, (c.n+queryBlock-3)*c.dims)
				for i := range coordinates {
					coordinates[i] = shape(r)
				}
				var p points
				for x := range slices.Chunk(coordinates[:c.n*c.dims], c.dims) {
					p.add(x, []byte(strconv.Itoa(r.IntN(30))))
				}
				p.seal()
				queries := coordinates[c.n*c.dims:]
				queries[0], queries[c.dims] = 1e15, -1e300 // far beyond the training points
				want := nearestBySorting(&p, queries, c.k)
				checkIndex(t, "tree", newTree(&p, c.k), &p, queries, want)
				for _, kernel := range kernels {
					if s := newScan(&p, c.k, kernel.run); s != nil {
						checkIndex(t, kernel.name, s, &p, queries, want)
					}
				}
			})
		}
	}
}

func nearestBySorting(p *points, queries []float64, k int) (nearest [][]rankedPoint) {
	for q := range slices.Chunk(queries, p.dims) {
		all := make([]rankedPoint, p.len())
		for i := range all {
			all[i] = rankedPoint{distance(q, p.at(i)), p.labels[i]}
		}
		nearest = append(nearest, inOrder(all)[:k])
	}
	return nearest
}

func checkIndex(t *testing.T, name string, x index, p *points, queries []float64, want [][]rankedPoint) {
	t.Helper()
	calls := 0
	err := x.search(queries, func(i int, n *neighbours) error {
		calls++
		var got []rankedPoint
		for j, point := range n.points {
			got = append(got, rankedPoint{n.distances[j], p.labels[point]})
		}
		if !slices.Equal(inOrder(got), want[i]) {
			return fmt.Errorf("test point %d:\n got %v\nwant %v", i, got, want[i])
		}
		return nil
	})
	if err != nil || calls != len(want) {
		t.Errorf("%s, after %d of %d points: %v", name, calls, len(want), err)
	}
}

func TestDistanceIsNotFused(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		x := []float64{r.Float64(), r.Float64()}
		// Adding zero in a fused step is a way to round that no compiler can undo.
		want := math.FMA(x[0], x[0], 0) + math.FMA(x[1], x[1], 0)
		origins := make([]float64, 2*blockLen)
		var block [blockLen]float64
		blockDistances(&block, x, origins)
		four, _, _, _ := fourDistances(x, origins, origins, origins, origins)
		if got := [...]float64{distance(x, origins), four, block[0]}; got != [...]float64{want, want, want} {
			t.Fatalf("the distances of %v are %v, want %v", x, got, want)
		}
	}
}
