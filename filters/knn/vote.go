package knn

import (
	"bytes"
	"math"
	"slices"
)

// A ballot holds the candidates of one test point, from any number of shares.
type ballot struct {
	groups    []group
	count     int // of candidates
	distances []float64
	selector  selector
}

func (b *ballot) reset() { b.groups, b.count = b.groups[:0], 0 }

func (b *ballot) add(groups []byte) {
	for g := range groupsOf(groups) {
		b.groups = append(b.groups, g)
		b.count += g.len()
	}
}

// limit returns the k-th distance, or infinity if all candidates vote.
func (b *ballot) limit(k int) float64 {
	if b.count <= k {
		return math.Inf(1)
	}
	b.distances = b.distances[:0]
	for _, g := range b.groups {
		for i := range g.len() {
			b.distances = append(b.distances, g.at(i))
		}
	}
	return b.selector.kth(b.distances, k)
}

// winner returns the label that most of the k nearest have. The ballot must
// not be empty.
func (b *ballot) winner(k int) (label []byte) {
	slices.SortFunc(b.groups, func(x, y group) int { return bytes.Compare(x.label, y.label) })
	if first := b.groups[0].label; bytes.Equal(first, b.groups[len(b.groups)-1].label) {
		return first
	}
	limit := b.limit(k)
	seats := k // those left for candidates right at the limit
	for _, g := range b.groups {
		nearer, _ := g.tally(limit)
		seats -= nearer
	}
	votes, most := 0, -1
	for i, g := range b.groups {
		if i > 0 && !bytes.Equal(g.label, b.groups[i-1].label) {
			votes = 0
		}
		nearer, tied := g.tally(limit)
		tied = min(tied, seats)
		seats -= tied
		if votes += nearer + tied; votes > most {
			label, most = g.label, votes
		}
	}
	return label
}

func (g group) tally(limit float64) (nearer, tied int) {
	for i := range g.len() {
		d := g.at(i)
		nearer += one(d < limit)
		tied += one(d == limit)
	}
	return nearer, tied
}
