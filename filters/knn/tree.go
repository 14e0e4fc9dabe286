package knn

import (
	"math"
	"slices"
)

// A tree is a k-d tree whose leaves are the blocks of the training set.
//
// It prunes by sums that are rounded in the same order as distance. Rounding
// is monotonic, so such a bound never exceeds the distance of a point behind it.
type tree struct {
	*points
	k     int
	nodes []node
	boxes []float64 // for each node and dimension, the least and greatest coordinate

	// A search starts from a guess at the k-th distance: that of the last test
	// point in the same leaf, with some slack. It is repeated if that was too small.
	guesses []float64
	slack   float64

	found neighbours
	stack []branch
}

// A node's lower child follows it directly.
type node struct {
	split float64
	dim   int32 // negative for a leaf
	next  int32 // the upper child, or a leaf's block
}

// A branch is a node that is still to be searched.
type branch struct {
	node int32
	gap  float64 // no point in it is nearer
}

func newTree(p *points, k int) *tree {
	nodes := 2*len(p.blocks) - 1
	t := &tree{
		points: p, k: k,
		nodes:   make([]node, 0, nodes),
		boxes:   make([]float64, 2*p.dims*nodes),
		guesses: slices.Repeat([]float64{math.Inf(1)}, len(p.blocks)),
		slack:   math.Pow(1+2.5/math.Sqrt(float64(k)), 2/float64(p.dims)),
	}
	t.build(0, p.len(), make([]float64, p.len()), new(selector))
	return t
}

func (t *tree) box(node int32) []float64 { return t.boxes[int(node)*2*t.dims:][:2*t.dims] }

func (t *tree) build(start, end int, column []float64, s *selector) {
	self := int32(len(t.nodes))
	t.nodes = append(t.nodes, node{dim: -1, next: int32(start / blockLen)})
	dim := t.measure(t.box(self), start, end)
	if end-start <= blockLen {
		return
	}
	middle := start + (end-start+blockLen-1)/blockLen/2*blockLen
	for i := start; i < end; i++ {
		column[i] = t.at(i)[dim]
	}
	split := s.kth(column[start:end], middle-start)
	t.arrange(start, end, dim, split)
	t.build(start, middle, column, s)
	t.nodes[self] = node{split, int32(dim), int32(len(t.nodes))}
	t.build(middle, end, column, s)
}

// measure fills the box round some points and returns its widest dimension.
func (t *tree) measure(box []float64, start, end int) (widest int) {
	for d, x := range t.at(start) {
		box[2*d], box[2*d+1] = x, x
	}
	for i := start + 1; i < end; i++ {
		for d, x := range t.at(i) {
			box[2*d], box[2*d+1] = min(box[2*d], x), max(box[2*d+1], x)
		}
	}
	for d := range t.dims {
		if box[2*d+1]-box[2*d] > box[2*widest+1]-box[2*widest] {
			widest = d
		}
	}
	return widest
}

// arrange moves the points below split to the front and those above to the back.
func (t *tree) arrange(start, end, dim int, split float64) {
	for i := start; i < end; {
		switch x := t.at(i)[dim]; {
		case x < split:
			t.swap(i, start)
			start++
			i++
		case x > split:
			end--
			t.swap(i, end)
		default:
			i++
		}
	}
}

func (t *tree) search(queries []float64, emit func(int, *neighbours) error) error {
	for i := range len(queries) / t.dims {
		q := queries[i*t.dims:][:t.dims]
		home := t.gather(q, true)
		if t.found.len() < t.k {
			t.gather(q, false)
		}
		t.guesses[home] = t.found.keep(t.k, t.labels) * t.slack
		if err := emit(i, &t.found); err != nil {
			return err
		}
	}
	return nil
}

// gather collects points round q, and returns the block that q falls in. If
// it finds k or more, the k nearest are among them.
func (t *tree) gather(q []float64, guess bool) (home int32) {
	t.found.truncate(0)
	t.stack = t.stack[:0]
	limit, enough := math.Inf(1), t.k
	home = t.descend(0, q, limit)
	if guess && t.guesses[home] < limit {
		limit, enough = t.guesses[home], 2*t.k+blockLen
	}
	for block := home; block >= 0; block = t.nextLeaf(q, limit) {
		t.collect(int(block), q, limit)
		if t.found.len() >= enough {
			limit, enough = t.found.keep(t.k, t.labels), 2*t.k
		}
	}
	return home
}

// descend goes down to the leaf on q's side, and stacks the other sides.
func (t *tree) descend(at int32, q []float64, limit float64) (block int32) {
	for {
		n := t.nodes[at]
		if n.dim < 0 {
			return n.next
		}
		offset := q[n.dim] - n.split
		sides := [2]int32{at + 1, n.next}
		side := one(offset > 0)
		if gap := square(offset); gap <= limit {
			t.stack = append(t.stack, branch{sides[1-side], gap})
		}
		at = sides[side]
	}
}

// nextLeaf returns a block that may have points within limit, or -1.
func (t *tree) nextLeaf(q []float64, limit float64) (block int32) {
	for len(t.stack) > 0 {
		b := t.stack[len(t.stack)-1]
		t.stack = t.stack[:len(t.stack)-1]
		if b.gap <= limit && boxDistance(t.box(b.node), q) <= limit {
			return t.descend(b.node, q, limit)
		}
	}
	return -1
}

func boxDistance(box, q []float64) (sum float64) {
	for d, x := range q {
		sum += square(x - min(max(x, box[2*d]), box[2*d+1]))
	}
	return sum
}

// collect adds the points of a block that are within limit.
func (t *tree) collect(block int, q []float64, limit float64) {
	f, first := &t.found, block*blockLen
	n := f.len()
	f.distances, f.points = slices.Grow(f.distances, blockLen), slices.Grow(f.points, blockLen)
	distances, points := (*[blockLen]float64)(f.distances[n:n+blockLen]), (*[blockLen]int32)(f.points[n:n+blockLen])
	blockDistances(distances, q, t.blocks[block])
	var kept uint
	for i, d := range distances[:min(blockLen, t.len()-first)] {
		distances[kept%blockLen], points[kept%blockLen] = d, int32(first+i)
		kept += uint(one(d <= limit))
	}
	f.truncate(n + int(kept))
}

func blockDistances(out *[blockLen]float64, q, block []float64) {
	if len(q) == 2 { // points on a map are common, and a loop over two costs more than its work
		x, y, rows := q[0], q[1], (*[2 * blockLen]float64)(block)
		for i := range out {
			out[i] = square(x-rows[2*i]) + square(y-rows[2*i+1])
		}
		return
	}
	for i, n := 0, len(q); i < blockLen; i += 4 {
		rows := block[i*n:]
		out[i], out[i+1], out[i+2], out[i+3] = fourDistances(q, rows, rows[n:], rows[2*n:], rows[3*n:])
	}
}
