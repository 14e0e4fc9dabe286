package grouping

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/scratch"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/memory"
)

const (
	smallestPage, largestPage = 4 << 10, 32 << 10
	fewestParts, mostParts    = 4, 256
	pagesAPart                = 8 // at least, so that few are half empty
	largestSlab               = 32 << 20
	// frameSlack is more than a frame adds to a record.
	frameSlack = 16
)

// A store holds partitions: in pages of memory, and in a scratch file beyond
// those. A page is a frame of records.
type store struct {
	c                *filters.Context
	pageBytes, parts int
	used, most       int // pages

	free      [][]byte
	slabs     [][]byte // mapped, so that they neither pace the collector nor wait for it
	divisions []*division
	file      scratch.File
	fileParts int
}

func newStore(c *filters.Context, bytes int) *store {
	s := &store{c: c, file: scratch.File{Context: c}, pageBytes: min(max(bytes/(pagesAPart*mostParts), smallestPage), largestPage)}
	s.parts = min(max(bytes/(pagesAPart*s.pageBytes), fewestParts), mostParts)
	s.most = max(bytes/s.pageBytes, 2*s.parts)
	return s
}

// crowded says that it will soon have to spill.
func (s *store) crowded() bool { return s.used > s.most/4*3 }

func (s *store) takePage() ([]byte, error) {
	if s.used >= s.most {
		if err := s.spill(); err != nil {
			return nil, err
		}
	}
	if len(s.free) == 0 {
		pages := max(min(max(s.used, s.parts), s.most-s.used, largestSlab/s.pageBytes), 1)
		slab, err := memory.Map(nil, pages*s.pageBytes, unix.PROT_READ|unix.PROT_WRITE)
		if err != nil {
			return nil, fmt.Errorf("cannot get memory for groups: %w", err)
		}
		s.slabs = append(s.slabs, slab)
		s.free = slices.AppendSeq(s.free, slices.Chunk(slab, s.pageBytes))
		slices.Reverse(s.free)
	}
	page := s.free[len(s.free)-1]
	s.free, s.used = s.free[:len(s.free)-1], s.used+1
	return page[:0], nil
}

func (s *store) freePage(page []byte) { s.free, s.used = append(s.free, page), s.used-1 }

// spill moves to the file all pages that are not being read.
func (s *store) spill() error {
	for _, d := range s.divisions {
		for part := range d.pages {
			d.seal(part)
			for _, page := range d.pages[part] {
				if err := s.file.Append(d.first+part, page); err != nil {
					return err
				}
				s.freePage(page)
			}
			d.pages[part] = d.pages[part][:0]
		}
	}
	return context.Cause(s.c)
}

func (s *store) close() (err error) {
	for _, slab := range s.slabs {
		err = errors.Join(err, unix.Munmap(slab))
	}
	s.slabs, s.free, s.divisions = nil, nil, nil
	return errors.Join(err, s.file.Close())
}

// A division is some records, in partitions by one hash of their keys.
type division struct {
	*store
	seed  maphash.Seed
	first int        // the file's number for its partition 0
	open  [][]byte   // the page of each partition that is being filled, or nil
	pages [][][]byte // its others

	chosen []int
	batch  streams.Batch
	writer *streams.Writer // that deals
}

func (s *store) divide() *division {
	d := &division{store: s, seed: maphash.MakeSeed(), first: s.fileParts, open: make([][]byte, s.parts), pages: make([][][]byte, s.parts)}
	s.fileParts, s.divisions = s.fileParts+s.parts, append(s.divisions, d)
	return d
}

func (s *store) forget(d *division) {
	s.divisions = slices.DeleteFunc(s.divisions, func(other *division) bool { return other == d })
}

func (d *division) seal(part int) {
	if d.open[part] != nil {
		d.pages[part], d.open[part] = append(d.pages[part], d.open[part]), nil
	}
}

// deal adds the records of a batch, from some place on.
func (d *division) deal(b *streams.Batch, from int) error {
	data, keys := b.Keys()
	d.chosen = sized(d.chosen, len(keys))
	for i := from; i < len(keys); i++ {
		d.chosen[i] = int(maphash.Bytes(d.seed, data[keys[i].Start:keys[i].End]) >> 32 * uint64(d.parts) >> 32)
	}
	for i := from; ; i++ {
		if i = b.Deal(d.open, d.chosen, i, d.pageBytes); i == len(keys) {
			return nil
		}
		if err := d.add(d.chosen[i], b.At(i)); err != nil {
			return err
		}
	}
}

func (d *division) add(part int, r streams.Record) (err error) {
	size := len(r.Key) + len(r.Value) + frameSlack
	if size > d.pageBytes {
		return d.file.Append(d.first+part, streams.AppendRecord(nil, r))
	}
	if len(d.open[part])+size > cap(d.open[part]) {
		d.seal(part)
		if d.open[part], err = d.takePage(); err != nil {
			return err
		}
	}
	d.open[part] = streams.AppendRecord(d.open[part], r)
	return nil
}

func (d *division) read(frame []byte, fn func(*streams.Batch) error) error {
	if d.c.Err() != nil {
		return context.Cause(d.c)
	} else if err := d.batch.SetFrame(frame); err != nil {
		return err
	}
	return fn(&d.batch)
}

// drainPages takes out what a partition now has in memory. Meanwhile fn may add
// to it, or cause the rest to be spilled.
func (d *division) drainPages(part int, fn func(*streams.Batch) error) error {
	d.seal(part)
	for n := len(d.pages[part]); n > 0 && len(d.pages[part]) > 0; n-- {
		page := d.pages[part][0]
		d.pages[part] = d.pages[part][1:]
		if err := d.read(page, fn); err != nil {
			return err
		}
		d.freePage(page)
	}
	return nil
}

// drain gives all of a partition that gets no more records.
func (d *division) drain(part int, fn func(*streams.Batch) error) error {
	if err := d.drainPages(part, fn); err != nil {
		return err
	}
	return d.readFile(part, fn)
}

func (d *division) readFile(part int, fn func(*streams.Batch) error) error {
	return d.file.Each(d.first+part, func(frame []byte) error { return d.read(frame, fn) })
}

// copyTo gives all records, and keeps them.
func (d *division) copyTo(w *streams.Writer) error {
	for part, pages := range d.pages {
		for _, page := range append(slices.Clip(pages), d.open[part]) {
			if err := d.read(page, w.Send); err != nil {
				return err
			}
		}
		if err := d.readFile(part, w.Send); err != nil {
			return err
		}
	}
	return nil
}
