package knn

import (
	"bytes"
	"slices"
)

// A ballot holds the candidates of one test point, from any number of shares.
type ballot struct {
	groups    []group
	count     int // of candidates
	distances []float64
	selector  selector
	tallies   []tally
}

// A tally counts the candidates of a group that are nearer than the k-th, and
// those that are as near.
type tally struct {
	group, nearer, tied int
}

func (b *ballot) reset() { b.groups, b.count = b.groups[:0], 0 }

func (b *ballot) add(groups []byte) {
	for g := range groupsOf(groups) {
		b.groups = append(b.groups, g)
		b.count += g.len()
	}
}

// limit returns the k-th distance, of at least k.
func (b *ballot) limit(k int) float64 {
	b.distances = resized(b.distances, b.count)
	distances, i := b.distances, 0
	for _, g := range b.groups {
		for d := range g.all {
			distances[i] = d
			i++
		}
	}
	return b.selector.kth(distances, k)
}

// winner returns the label that most of the k nearest have. The ballot must
// not be empty.
func (b *ballot) winner(k int) (label []byte) {
	label = b.groups[0].label
	if !slices.ContainsFunc(b.groups[1:], func(g group) bool { return !bytes.Equal(g.label, label) }) {
		return label
	}
	seats := k - b.tally(k) // those left for candidates as near as the k-th
	slices.SortFunc(b.tallies, func(x, y tally) int { return bytes.Compare(b.groups[x.group].label, b.groups[y.group].label) })
	var current []byte
	votes, most := 0, 0
	for _, t := range b.tallies {
		if next := b.groups[t.group].label; !bytes.Equal(next, current) {
			current, votes = next, 0
		}
		tied := min(t.tied, seats)
		seats -= tied
		if votes += t.nearer + tied; votes > most {
			label, most = current, votes
		}
	}
	return label
}

// tally fills the tallies, and returns how many candidates are sure to vote.
func (b *ballot) tally(k int) (sure int) {
	b.tallies = b.tallies[:0]
	if b.count <= k {
		for i, g := range b.groups {
			b.tallies = append(b.tallies, tally{group: i, nearer: g.len()})
		}
		return b.count
	}
	limit := b.limit(k)
	for i, g := range b.groups {
		var nearer, within int
		for d := range g.all {
			nearer, within = nearer+one(d < limit), within+one(d <= limit)
		}
		if within > 0 {
			b.tallies = append(b.tallies, tally{i, nearer, within - nearer})
		}
		sure += nearer
	}
	return sure
}
