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
//	value = kind:u8 node k shares share dims point:string group*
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
	dims   int // of the share's training points; 0 if it has none
	point  []byte
	groups []byte
}

func (r *report) append(dst []byte) []byte {
	dst = append(dst, r.kind)
	for _, n := range [...]int{r.node, r.k, r.shares, r.share, r.dims} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return append(appendString(dst, r.point), r.groups...)
}

// maxShares keeps a damaged record from claiming memory.
const maxShares = 1 << 24

func (r *report) parse(value []byte) error {
	if len(value) == 0 || value[0] != kindCandidates && value[0] != kindCensus {
		return errNotCandidates
	}
	r.kind, value = value[0], value[1:]
	var numbers [5]int
	for i := range numbers {
		n, size := binary.Uvarint(value)
		if size <= 0 || n > math.MaxInt {
			return errNotCandidates
		}
		numbers[i], value = int(n), value[size:]
	}
	r.node, r.k, r.shares, r.share, r.dims = numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]
	var ok bool
	r.point, r.groups, ok = cutString(value)
	for rest := r.groups; ok && len(rest) > 0; {
		_, rest, ok = cutGroup(rest)
	}
	if !ok || r.k < 1 || r.share >= r.shares || r.shares > maxShares {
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

// A group is the candidates that have one label.
type group struct {
	label, distances []byte
}

func (g group) len() int { return len(g.distances) / 8 }

func (g group) at(i int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(g.distances[8*i:]))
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

// A grouper writes neighbours as groups, by a counting sort.
type grouper struct {
	places  []int // for each label; zero between calls
	present []int32
}

// append writes n. If n is all that will vote and has only one label, then one
// candidate says as much as all of them.
func (g *grouper) append(dst []byte, n *neighbours, p *points, final bool) []byte {
	g.present = g.present[:0]
	for _, point := range n.points {
		label := p.labels[point]
		if g.places[label] == 0 {
			g.present = append(g.present, label)
		}
		g.places[label] += 8
	}
	if final && len(g.present) == 1 {
		n.truncate(1)
		g.places[g.present[0]] = 8
	}
	for _, label := range g.present {
		size := g.places[label]
		dst = binary.AppendUvarint(appendString(dst, p.names[label]), uint64(size))
		g.places[label] = len(dst)
		dst = append(dst, make([]byte, size)...)
	}
	for i, point := range n.points {
		place := &g.places[p.labels[point]]
		binary.LittleEndian.PutUint64(dst[*place:], math.Float64bits(n.distances[i]))
		*place += 8
	}
	for _, label := range g.present {
		g.places[label] = 0
	}
	return dst
}
