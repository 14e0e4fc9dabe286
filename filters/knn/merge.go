package knn

import (
	"cmp"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/segment"
)

// A merger is an instance of knn-merge. It emits a test point as soon as every
// share of the training set has reported on it.
type merger struct {
	c    *filters.Context
	k    int         // 0 for that of knn-compare
	dims map[int]int // by the census of each knn-compare; 0 while all shares are empty

	table map[uint64]*pending
	free  *pending
	held  int64 // the size of all of them
	// spills has one for each level of the search for a share that fits in
	// memory. The last takes the table when it is full, and is nil until then.
	spills []*segment.Spill

	ballot  ballot
	trimmer trimmer
}

func newMerger(c *filters.Context, k int) *merger {
	return &merger{c: c, k: k, dims: map[int]int{}, table: map[uint64]*pending{}, spills: make([]*segment.Spill, 1)}
}

func (m *merger) process(_ int, b *streams.Batch) error {
	var r report
	for i, record := range b.All() {
		err := r.parse(record.Value)
		switch {
		case err != nil:
			err = m.c.Bad(b, i, err)
		case m.k > r.k:
			err = fmt.Errorf("k is %d, but knn-compare finds only %d neighbours: give both the same k", m.k, r.k)
		case r.kind == kindCensus:
			err = m.census(&r)
		case r.shares == 1:
			m.ballot.reset()
			err = m.emit(&r)
		default:
			err = m.add(record.Key, &r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) census(r *report) error {
	known := m.dims[r.node]
	if known != 0 && r.dims != 0 && known != r.dims {
		return fmt.Errorf("some training points have %d dimensions and others have %d", min(known, r.dims), max(known, r.dims))
	}
	m.dims[r.node] = max(known, r.dims)
	return nil
}

// emit lets r's candidates vote with those in the ballot.
func (m *merger) emit(r *report) error {
	if m.ballot.add(r.groups); m.ballot.count == 0 {
		return errNoTraining
	}
	return m.c.Out[0].Emit(r.point, m.ballot.winner(cmp.Or(m.k, r.k)))
}

func (m *merger) add(id []byte, r *report) error {
	// The seed keeps this hash apart from the one that routed the id here.
	hash := xxh3.HashSeed(id, xxh3.Hash(r.point))
	p := m.find(hash, id, r)
	before := p.size()
	if !p.note(r) {
		r.groups = nil
	}
	if p.behind == 0 {
		p.fill(&m.ballot)
		if err := m.emit(r); err != nil {
			return err
		}
		if p.noteLine() {
			m.remove(hash, p)
			return nil
		}
	}
	p.add(r.share, r.groups)
	if k := cmp.Or(m.k, r.k); p.count/3 >= k && len(r.groups) > 0 {
		p.fill(&m.ballot)
		m.trimmer.trim(p, m.ballot.limit(k))
	}
	m.held += p.size() - before
	// The rest of the memory is for the frames of spills. One point alone
	// stays, since no spill could make it smaller.
	if m.held > m.c.Memory/4*3 && len(m.table) > 1 {
		return m.spill()
	}
	return nil
}

// find returns the pending for a report, which may be new.
func (m *merger) find(hash uint64, id []byte, r *report) *pending {
	head := m.table[hash]
	for p := head; p != nil; p = p.next {
		if p.matches(id, r) {
			return p
		}
	}
	p := m.free
	if p == nil {
		p = new(pending)
	} else {
		m.free = p.next
		m.held -= p.size()
	}
	p.reset(id, r)
	m.held += p.size()
	p.next, m.table[hash] = head, p
	return p
}

func (m *merger) remove(hash uint64, p *pending) {
	switch head := m.table[hash]; {
	case head != p:
		for head.next != p {
			head = head.next
		}
		head.next = p.next
	case p.next != nil:
		m.table[hash] = p.next
	default:
		delete(m.table, hash)
	}
	p.next, m.free = m.free, p
}

func (m *merger) finish() error {
	for _, dims := range m.dims {
		if dims == 0 {
			return errNoTraining
		}
	}
	return m.drain()
}

// checkLeftovers empties the table once no more reports can come for it.
func (m *merger) checkLeftovers() error {
	for _, p := range m.table {
		for ; p != nil; p = p.next {
			// A point with no candidates was set aside as bad by all shares but
			// the empty ones, which cannot know how many dimensions are right.
			if p.count > 0 {
				return fmt.Errorf("the test point %.60q with id %.40q has no candidates from %d of the %d instances of knn-compare: "+
					"all must get it with the same id (number the points before they are broadcast, unless they come straight from a file), "+
					`and the stream into knn-merge must be "labeled"`, p.point, p.id, p.behind, p.shares)
			}
		}
	}
	m.forget()
	return nil
}

func (m *merger) forget() {
	clear(m.table)
	m.free, m.held = nil, 0
}
