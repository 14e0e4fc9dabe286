package aggregate

import (
	"errors"
	"fmt"
	"io"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/segment"
)

// spills is the disk side of an aggregate. A full table is written out as
// partial results, divided by hash into parts. In the end the parts are merged,
// as many at a time as fit. If they do not fit they are divided again, by a
// new hash. However many records a key has, it takes one place in each spill.
type spills struct {
	file      *segment.Spill // nil until needed
	frame     []byte
	frameSize int
	fanOut    int
	parts     int       // how many of the file's part numbers are taken
	current   *division // nil if the table has not spilled since it was last drained
}

// A division is the spills of one pass over some records.
type division struct {
	first int   // the file's number for its part 0
	keys  []int // written to each part
	fits  int   // the most keys that one spill had
}

func newSpills(c *filters.Context) spills {
	return spills{
		frameSize: int(min(max(c.Memory/64, 1<<10), 64<<10)),
		fanOut:    int(min(max(c.Memory>>15, 16), 256)),
	}
}

// reserve is the memory that spilling needs: the file's buffer, a frame being
// written, and one being read with its index.
func (s *spills) reserve() int64 { return 32<<10 + 8*int64(s.frameSize) }

func (s *spills) close() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

func (s *spills) open(dir string) (err error) {
	if s.file == nil {
		s.file, err = segment.NewSpill(dir)
	}
	if s.current == nil {
		s.current = &division{first: s.parts, keys: make([]int, s.fanOut)}
		s.parts += s.fanOut
	}
	return err
}

func (s *spills) flush(part int) error {
	if len(s.frame) == 0 {
		return nil
	}
	frame := s.frame
	s.frame = s.frame[:0]
	return s.file.Append(s.current.first+part, frame)
}

// spill moves the table to disk.
func (f *folder[V]) spill() error {
	s := &f.spills
	if err := s.open(f.c.Scratch); err != nil {
		return err
	}
	before, part := s.file.Size(), 0
	write := func(key, value []byte) error {
		s.current.keys[part]++
		if s.frame = streams.AppendRecord(s.frame, streams.Record{Key: key, Value: value}); len(s.frame) < s.frameSize {
			return nil
		}
		return s.flush(part)
	}
	for ; part < s.fanOut; part++ {
		for key, state := range f.table.Part(part, s.fanOut) {
			if err := f.partial(key, state, write); err != nil {
				return err
			}
		}
		if err := s.flush(part); err != nil {
			return err
		}
	}
	s.current.fits = max(s.current.fits, f.table.Len())
	f.c.Count(filters.SpilledBytes, s.file.Size()-before)
	f.table.Clear()
	return nil
}

// drain emits the results of what the table has taken, spilled or not.
func (f *folder[V]) drain() error {
	if f.spills.current == nil {
		return f.emit()
	}
	if err := f.spill(); err != nil {
		return err
	}
	d := f.spills.current
	f.spills.current = nil
	var batch streams.Batch
	for part := 0; part < len(d.keys); {
		f.table.Clear()
		f.table.Reseed()
		for end := d.groupEnd(part); part < end; part++ {
			if err := f.load(d.first+part, &batch); err != nil {
				return err
			}
		}
		if err := f.drain(); err != nil {
			return err
		}
	}
	return nil
}

// groupEnd says where the run of parts ends that is merged together with this
// one. It is never all of them, so that each pass gets further than the last.
func (d *division) groupEnd(part int) int {
	end, keys := part+1, d.keys[part]
	for end < min(len(d.keys), part+len(d.keys)/2) && keys+d.keys[end] < d.fits {
		end, keys = end+1, keys+d.keys[end]
	}
	return end
}

// load merges one part of the file into the table.
func (f *folder[V]) load(part int, batch *streams.Batch) error {
	frames, err := f.spills.file.Frames(part)
	if err != nil {
		return err
	}
	for f.c.Err() == nil {
		frame, err := frames.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = batch.SetFrame(frame)
		}
		if err != nil {
			return fmt.Errorf("cannot read back what was spilled to %s: %w", f.c.Scratch, err)
		}
		if err := f.take(batch, f.merge); err != nil {
			return err
		}
	}
	return f.c.Err()
}
