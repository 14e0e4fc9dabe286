package knn

import "slices"

// one is 1 for true. It compiles to no branch, which matters in loops whose
// comparisons cannot be predicted.
func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// resized returns s with length n and any content.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// A selector finds order statistics, and keeps its memory between calls.
type selector struct {
	a, b []float64
}

// middle is the place of the median of a, b and c, by the bits a<b, b<c and a<c.
var middle = [8]uint8{1, 0, 2, 0, 0, 2, 0, 1}

// kth returns the k-th smallest of values, counted from 1. It does not change them.
func (s *selector) kth(values []float64, k int) float64 {
	s.a, s.b = resized(s.a, len(values)+partitionSlack), resized(s.b, len(values)+partitionSlack)
	for seed := uint32(1); ; {
		n := uint64(len(values))
		var sample [3]float64
		for i := range sample {
			seed = seed*1664525 + 1013904223
			sample[i] = values[uint64(seed)*n>>32]
		}
		pivot := sample[middle[one(sample[0] < sample[1])|one(sample[1] < sample[2])<<1|one(sample[0] < sample[2])<<2]]
		below, above := partition(values, pivot, s.a, s.b)
		switch notAbove := len(values) - above; {
		case k <= below:
			values = s.a[:below]
		case k > notAbove:
			values, k = s.b[:above], k-notAbove
		default:
			return pivot
		}
	}
}

// partitionSlack is how much longer than its input a partition's outputs must be.
const partitionSlack = 8

// partitionPortable copies the values below pivot to low and those above it to
// high. Either may be values itself, since no write is ahead of the read.
func partitionPortable(values []float64, pivot float64, low, high []float64) (below, above int) {
	for _, v := range values {
		low[below], high[above] = v, v
		below += one(v < pivot)
		above += one(v > pivot)
	}
	return below, above
}

// neighbours are the training points that may be nearest to one test point,
// in no order.
type neighbours struct {
	distances []float64
	points    []int32

	selector selector
	tied     []int32
}

func (n *neighbours) len() int { return len(n.points) }

func (n *neighbours) truncate(length int) {
	n.distances, n.points = n.distances[:length], n.points[:length]
}

// keep drops all but the k nearest, of at least k, and returns the distance
// of the farthest that is left.
func (n *neighbours) keep(k int, labels []int32) float64 {
	limit := n.selector.kth(n.distances, k)
	distances, points, kept := n.distances, n.points, 0
	for i, d := range distances {
		distances[kept], points[kept] = d, points[i]
		kept += one(d <= limit)
	}
	n.truncate(kept)
	if kept > k {
		n.breakTie(k, limit, labels)
	}
	return limit
}

// breakTie keeps, of the points at the limit, those with the first labels.
func (n *neighbours) breakTie(k int, limit float64, labels []int32) {
	n.tied = n.tied[:0]
	kept := 0
	for i, d := range n.distances {
		if d == limit {
			n.tied = append(n.tied, n.points[i])
		} else {
			n.distances[kept], n.points[kept] = d, n.points[i]
			kept++
		}
	}
	slices.SortFunc(n.tied, func(a, b int32) int { return int(labels[a] - labels[b]) })
	for i := kept; i < k; i++ {
		n.distances[i], n.points[i] = limit, n.tied[i-kept]
	}
	n.truncate(k)
}
