package knn

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"
)

// A pending is a test point that some shares have yet to report on.
//
// Test lines that are the same, id and all, are one pending: each share's
// candidates are kept once, and a line is due whenever all have reported again.
type pending struct {
	next *pending // with the same hash, or in the free list

	node, k   int
	id, point []byte

	shares  int
	reports []heard // by ascending share
	lines   uint32  // how many have been emitted
	behind  int     // the shares that the next line waits for

	lists []byte // (share, groups:string)*
	count int    // of candidates in lists
}

// heard counts the reports that speak for some shares.
type heard struct {
	share, covers int
	n             uint32
}

// pendingOverhead covers the struct and its place in a map that is growing.
const pendingOverhead = 224

func (p *pending) size() int64 {
	return int64(pendingOverhead + cap(p.id) + cap(p.point) + 24*cap(p.reports) + cap(p.lists))
}

func (p *pending) reset(id []byte, r *report) {
	p.node, p.k = r.node, r.k
	p.id, p.point = append(p.id[:0], id...), append(p.point[:0], r.point...)
	p.shares, p.reports, p.lines, p.behind = r.shares, p.reports[:0], 0, r.shares
	p.lists, p.count = p.lists[:0], 0
}

func (p *pending) matches(id []byte, r *report) bool {
	return p.node == r.node && p.k == r.k && p.shares == r.shares && bytes.Equal(p.id, id) && bytes.Equal(p.point, r.point)
}

// note counts a report, and says whether it is the first of its share.
func (p *pending) note(r *report) (first bool) {
	i, known := p.find(r.share)
	if !known {
		p.reports = slices.Insert(p.reports, i, heard{share: r.share, covers: r.covers})
	}
	t := &p.reports[i]
	p.behind -= t.covers * one(t.n == p.lines)
	t.n++
	return !known
}

func (p *pending) find(share int) (i int, known bool) {
	return slices.BinarySearchFunc(p.reports, share, func(t heard, share int) int { return t.share - share })
}

// noteLine counts a line, and says whether that has used up all reports.
func (p *pending) noteLine() (done bool) {
	p.lines++
	for _, t := range p.reports {
		p.behind += t.covers * one(t.n == p.lines)
	}
	return p.behind == p.shares
}

func (p *pending) add(share int, groups []byte) {
	if len(groups) > 0 {
		p.lists = slices.Grow(p.lists, len(groups)+binary.MaxVarintLen64)
		p.lists = appendString(binary.AppendUvarint(p.lists, uint64(share)), groups)
	}
	for g := range groupsOf(groups) {
		p.count += g.len()
	}
}

// listsOf yields each share that has candidates, with its groups.
func listsOf(lists []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for len(lists) > 0 {
			share, size := binary.Uvarint(lists)
			groups, rest, _ := cutString(lists[size:])
			if !yield(int(share), groups) {
				return
			}
			lists = rest
		}
	}
}

func (p *pending) fill(b *ballot) {
	b.reset()
	for _, groups := range listsOf(p.lists) {
		b.add(groups)
	}
}

// A trimmer drops candidates that can no longer be among the nearest. What is
// left of a share's list is as good as the whole, so it can be spilled as a report.
type trimmer struct {
	old, groups, distances []byte
}

func (t *trimmer) trim(p *pending, limit float64) {
	t.old = append(t.old[:0], p.lists...)
	p.lists, p.count = p.lists[:0], 0
	for share, groups := range listsOf(t.old) {
		t.groups = t.groups[:0]
		for g := range groupsOf(groups) {
			if kept := t.within(g, limit); len(kept) > 0 {
				t.groups = appendString(appendString(t.groups, g.label), kept)
			}
		}
		p.add(share, t.groups)
	}
}

func (t *trimmer) within(g group, limit float64) []byte {
	t.distances = resized(t.distances, len(g.distances))
	end := 0
	for d := range g.all {
		binary.LittleEndian.PutUint64(t.distances[end:], math.Float64bits(d))
		end += 8 * one(d <= limit)
	}
	return t.distances[:end]
}
