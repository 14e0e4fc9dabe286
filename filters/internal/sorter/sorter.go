// Package sorter keeps records in order within a share of memory, and in
// scratch files beyond it. A Sorter sorts them and a Queue keeps them as they came.
package sorter

import (
	"context"
	"errors"
	"slices"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

const minMemory = 64 << 10

// A Sorter sorts any number of records as [Compare] says. It exceeds its memory
// only to hold a few records that are themselves too large for it.
type Sorter struct {
	// Reverse turns the order round. Set it before the first record.
	Reverse bool
	// OnFull, if set, is called in place of a spill, and must call Drain.
	OnFull func() error

	c        *filters.Context
	arena    arena
	radix    radix
	spareLen int
	runs     runs
}

// New returns a Sorter that takes up to memory bytes as it needs them. It must
// be closed.
func New(c *filters.Context, memory int64) *Sorter {
	size := int(max(memory, minMemory))
	spare := min(size/32, 512<<10)
	frame := min(max(size/512, 2<<10), 128<<10)
	const fileBuffer = 32 << 10
	return &Sorter{
		c: c, spareLen: spare / entrySize,
		arena: arena{limit: (size - spare - frame - fileBuffer) &^ 4095},
		// Frames are in Go's heap, where garbage may take as much again.
		runs: runs{store: store{c: c}, frameSize: frame, memory: size / 2},
	}
}

// Add copies a record.
func (s *Sorter) Add(r streams.Record) error {
	if s.arena.need(r) > len(s.arena.mem) {
		return s.addSlowly(r)
	}
	s.arena.add(r)
	return nil
}

// AddBatch copies all records of a batch.
func (s *Sorter) AddBatch(b *streams.Batch) error {
	for _, r := range b.All() {
		if err := s.Add(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) addSlowly(r streams.Record) error {
	if (&arena{}).need(r) > s.arena.limit {
		return s.runs.write(func(visit visitor) error { return visit(appendRow(nil, r)) })
	}
	if s.arena.need(r) > s.arena.limit {
		makeRoom := s.OnFull
		if makeRoom == nil {
			makeRoom = s.spill
		}
		if err := makeRoom(); err != nil {
			return err
		}
	}
	if need := s.arena.need(r); need > len(s.arena.mem) {
		if err := s.arena.grow(need); err != nil {
			return err
		}
	}
	s.arena.add(r)
	return nil
}

func (s *Sorter) spill() error { return s.runs.write(s.drainArena) }

// A visitor takes the bytes of one row, which hold until it returns.
type visitor func(row []byte) error

func (s *Sorter) drainArena(visit visitor) error {
	defer s.arena.empty()
	entries := s.arena.index()
	if len(entries) == 0 {
		return nil
	}
	x := &s.radix
	x.ctx, x.rows = s.c, s.arena.mem
	if n := min(len(entries), s.spareLen); n > len(x.spare) {
		x.spare = make([]entry, n)
	}
	x.sort(entries, position{})
	if s.Reverse {
		slices.Reverse(entries)
	}
	typical := s.arena.used / len(entries)
	for some := range slices.Chunk(entries, 1<<16) {
		if s.c.Err() != nil { // the sort may have been cut short too
			return context.Cause(s.c)
		}
		for i, e := range some {
			if i%touchedRows == 0 {
				x.touch(some[i:], typical)
			}
			_, size := parseRow(x.rows[e.at:])
			if err := visit(x.rows[e.at : e.at+size]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Drain calls fn with every record in order, and leaves the Sorter empty. A
// record holds until fn returns.
func (s *Sorter) Drain(fn func(streams.Record) error) error {
	visit := func(data []byte) error {
		r, _ := parseRow(data)
		return fn(r.record())
	}
	if len(s.runs.list) == 0 {
		return s.drainArena(visit)
	}
	if err := s.spill(); err != nil {
		return err
	}
	if err := s.arena.free(); err != nil { // the merge needs its memory
		return err
	}
	if err := s.runs.drain(s.Reverse, visit); err != nil {
		return err
	}
	return s.runs.close()
}

// Close frees the memory and the scratch file, and leaves the Sorter empty.
func (s *Sorter) Close() error {
	s.radix = radix{}
	return errors.Join(s.arena.free(), s.runs.close())
}
