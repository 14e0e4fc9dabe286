package knn

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
)

// What knn-compare tells knn-merge. The key is the test point's id. In the
// value, numbers are unsigned varints and a string is its length and its bytes:
//
//	value = kind:u8 node k shares share covers dims point:string group*
//	group = label:string distances:string
//
// Distances are little-endian float64s, in no order.
const (
	kindCandidates = 0xC1 // neither kind can begin UTF-8 text
	kindCensus     = 0xC0 // once from each share, with no key, point or groups
)

var errNotCandidates = errors.New("the record does not come from knn-compare")

// A report is one such record, as views of its bytes.
type report struct {
	kind   byte
	node   int // which knn-compare of the job
	k      int
	shares int // how many parts the training set is in; each reports on every test point
	share  int
	covers int // how many of them, from share on, this report speaks for
	dims   int // of the share's training points; 0 if it has none
	point  []byte
	groups []byte
}

func (r *report) append(dst []byte) []byte {
	dst = append(dst, r.kind)
	for _, n := range [...]int{r.node, r.k, r.shares, r.share, r.covers, r.dims} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return append(appendString(dst, r.point), r.groups...)
}

func (r *report) parse(value []byte) error {
	if len(value) == 0 || value[0] != kindCandidates && value[0] != kindCensus {
		return errNotCandidates
	}
	r.kind, value = value[0], value[1:]
	var numbers [6]int
	for i := range numbers {
		n, size := binary.Uvarint(value)
		if size <= 0 || n > math.MaxInt {
			return errNotCandidates
		}
		numbers[i], value = int(n), value[size:]
	}
	r.node, r.k, r.shares, r.share, r.covers, r.dims = numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]
	var ok bool
	r.point, r.groups, ok = cutString(value)
	for rest := r.groups; ok && len(rest) > 0; {
		_, rest, ok = cutGroup(rest)
	}
	if !ok || r.k < 1 || r.covers < 1 || r.covers > r.shares-r.share {
		return errNotCandidates
	}
	return nil
}

func appendString[S string | []byte](dst []byte, s S) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func cutString(data []byte) (s, rest []byte, ok bool) {
	n, size := binary.Uvarint(data)
	if size <= 0 || n > uint64(len(data)-size) {
		return nil, nil, false
	}
	return data[size:][:n], data[size:][n:], true
}

// A group is some candidates that have the same label.
type group struct {
	label, distances []byte
}

func (g group) len() int { return len(g.distances) / 8 }

func (g group) all(yield func(float64) bool) {
	for rest := g.distances; len(rest) >= 8; rest = rest[8:] {
		if !yield(math.Float64frombits(binary.LittleEndian.Uint64(rest))) {
			return
		}
	}
}

func cutGroup(data []byte) (g group, rest []byte, ok bool) {
	g.label, rest, _ = cutString(data)
	g.distances, rest, ok = cutString(rest)
	return g, rest, ok && len(g.distances) > 0 && len(g.distances)%8 == 0
}

// groupsOf yields the groups of a report that has been parsed.
func groupsOf(data []byte) iter.Seq[group] {
	return func(yield func(group) bool) {
		for {
			g, rest, ok := cutGroup(data)
			if !ok || !yield(g) {
				return
			}
			data = rest
		}
	}
}

// A grouper writes neighbours as groups.
type grouper struct {
	labels    []int32
	distances []byte
}

// maxPasses bounds the work for many labels. The rest get a group for each
// candidate, which means the same.
const maxPasses = 12

// append uses up n. If n is all that will vote and has only one label, then
// one candidate says as much as all of them.
func (g *grouper) append(dst []byte, n *neighbours, p *points, final bool) []byte {
	g.labels, g.distances = resized(g.labels, n.len()), resized(g.distances, 8*n.len())
	labels, distances := g.labels, n.distances
	for i, point := range n.points {
		labels[i] = p.labels[point]
	}
	for pass := 0; len(labels) > 0; pass++ {
		label, span := labels[0], len(labels)
		if pass >= maxPasses {
			span = 1
		}
		taken := takeLabel(g.distances, label, labels[:span], distances[:span])
		if span == 1 {
			labels, distances = labels[1:], distances[1:]
		} else {
			labels, distances = labels[:span-taken], distances[:span-taken]
		}
		if final && taken == n.len() {
			taken = 1
		}
		dst = appendString(appendString(dst, p.names[label]), g.distances[:8*taken])
	}
	return dst
}

// takeLabel moves the distances with one label to out, and the others to the front.
func takeLabel(out []byte, label int32, labels []int32, distances []float64) (taken int) {
	for i, l := range labels {
		d := distances[i]
		binary.LittleEndian.PutUint64(out[8*taken:8*taken+8], math.Float64bits(d))
		labels[i-taken], distances[i-taken] = l, d
		taken += one(l == label)
	}
	return taken
}
