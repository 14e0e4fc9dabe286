package knn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// clusters returns a training set and test points from ten Gaussian clusters
// whose centres are some deviations apart.
func clusters(train, test, dims int, apart float64) (p *points, queries []float64) {
	r := rand.New(rand.NewPCG(1, 1))
	centres := make([]float64, 10*dims)
	for i := range centres {
		centres[i] = apart * r.NormFloat64()
	}
	p = new(points)
	for i := range train + test {
		c := r.IntN(10)
		x := slices.Clone(centres[c*dims:][:dims])
		for d := range x {
			x[d] += r.NormFloat64()
		}
		if i < train {
			p.add(x, []byte{'a' + byte(c)})
		} else {
			queries = append(queries, x...)
		}
	}
	p.seal()
	return p, queries
}

func benchmarkSearch(b *testing.B, n, dims int, build func(*points) index) {
	p, queries := clusters(n, 128*queryBlock, dims, 2)
	x, at := build(p), 0
	b.ReportAllocs()
	for b.Loop() {
		_ = x.search(queries[at:][:queryBlock*dims], func(int, *neighbours) error { return nil })
		at = (at + queryBlock*dims) % len(queries)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*queryBlock), "ns/point")
}

// BenchmarkSearch shows where newIndex should change from one index to the other.
func BenchmarkSearch(b *testing.B) {
	const k = 50
	for _, n := range []int{20_000, 500_000} {
		for _, dims := range []int{2, 4, 6, 8, 12, 64} {
			b.Run(fmt.Sprintf("n=%d/dims=%d/tree", n, dims), func(b *testing.B) {
				benchmarkSearch(b, n, dims, func(p *points) index { return newTree(p, k) })
			})
			for _, kernel := range kernels {
				b.Run(fmt.Sprintf("n=%d/dims=%d/%s", n, dims, kernel.name), func(b *testing.B) {
					benchmarkSearch(b, n, dims, func(p *points) index { return newScan(p, k, kernel.run) })
				})
			}
		}
	}
}
