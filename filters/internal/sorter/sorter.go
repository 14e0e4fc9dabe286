// Package sorter keeps records in order within a share of memory, and in
// scratch files beyond it. A Sorter sorts them and a Queue keeps them as they came.
package sorter

import (
	"errors"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/scratch"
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

	c         *filters.Context
	arena     arena
	radix     radix
	spareLen  int
	batchSize int
	runs      runs
}

// New returns a Sorter that takes up to memory bytes as it needs them. It must
// be closed.
func New(c *filters.Context, memory int64) *Sorter {
	size := int(max(memory, minMemory))
	spare := min(size/32, 512<<10)
	frame := min(max(size/512, 2<<10), 128<<10)
	const fileBuffer = 32 << 10
	return &Sorter{
		c: c, spareLen: spare / entrySize, batchSize: min(max(size/128, 16<<10), 256<<10),
		arena: arena{limit: (size - spare - frame - fileBuffer) &^ (page - 1)},
		// Frames are in Go's heap, where garbage may take as much again.
		runs: runs{file: scratch.File{Context: c}, frameSize: frame, memory: size / 2},
	}
}

// Add copies a record.
func (s *Sorter) Add(r streams.Record) error { return s.add(r.Key, r.Value) }

// add takes its arguments apart, so that they stay in registers.
func (s *Sorter) add(key, value []byte) error {
	size := len(key)
	if value != nil {
		size += 1 + len(value)
	}
	if !s.arena.fits(size) {
		if !s.arena.couldFit(size) {
			return s.runs.write(func(visit visitor) error { return visit(appendRow(nil, streams.Record{Key: key, Value: value})) })
		}
		if err := s.makeRoom(size); err != nil {
			return err
		}
	}
	s.arena.add(key, value, size)
	return nil
}

// AddBatch copies all records of a batch.
func (s *Sorter) AddBatch(b *streams.Batch) error {
	_, keys := b.Keys()
	for i := 0; i < len(keys); i++ {
		if i = s.arena.addShort(b, keys, i); i < len(keys) {
			if err := s.Add(b.At(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeRoom sees to it that the arena fits a line that it could fit.
func (s *Sorter) makeRoom(size int) error {
	a := &s.arena
	if err := a.grow(size); err != nil || a.fits(size) {
		return err
	}
	keep, drain := a.wellUsed(), s.OnFull
	if drain == nil || len(a.entries) == 0 {
		drain = s.spill
	}
	if err := drain(); err != nil {
		return err
	}
	if keep {
		if err := a.grow(size); err != nil || a.fits(size) {
			return err
		}
	}
	if err := a.free(); err != nil {
		return err
	}
	return a.grow(size)
}

func (s *Sorter) spill() error { return s.runs.write(s.drainArena) }

// Close frees the memory and the scratch file, and leaves the Sorter empty.
func (s *Sorter) Close() error {
	s.radix = radix{}
	return errors.Join(s.arena.free(), s.runs.close())
}
