package sorter

import (
	"context"
	"errors"
	"io"

	"github.com/watershed-hpc/watershed/filters/internal/scratch"
	"github.com/watershed-hpc/watershed/streams/segment"
)

// A reader goes through the rows of some frames.
type reader struct {
	ctx    context.Context
	frames *segment.Cursor // nil if there are no more
	unread []byte
	data   []byte // of the current row; nil at the end
	row    row
}

// open returns a reader that stands before the first row of a part.
func open(file *scratch.File, part int) (reader, error) {
	frames, err := file.Frames(part)
	return reader{ctx: file.Context, frames: frames}, err
}

func (r *reader) next() error {
	if len(r.unread) == 0 {
		if r.data = nil; r.frames == nil {
			return nil
		}
		if r.ctx.Err() != nil {
			return context.Cause(r.ctx)
		}
		var err error
		if r.unread, err = r.frames.Next(); errors.Is(err, io.EOF) {
			*r = reader{}
			return nil
		} else if err != nil {
			return err
		}
	}
	var size int
	r.row, size = parseRow(r.unread)
	r.data, r.unread = r.unread[:size], r.unread[size:]
	return nil
}

// A run is a sorted part of the file.
type run struct {
	part int
	cost int // the memory that reading it takes
}

// runs is all that a Sorter has spilled.
type runs struct {
	file      scratch.File
	list      []run
	parts     int
	frame     []byte
	frameSize int
	memory    int // for the runs that are read at one time
}

// write stores the rows that source gives as a new run.
func (rs *runs) write(source func(visitor) error) error {
	const readerSize = 512
	r := run{part: rs.parts}
	rs.parts++
	put := func(frame []byte) error {
		if len(frame) == 0 {
			return nil
		}
		r.cost = max(r.cost, len(frame)+readerSize)
		return rs.file.Append(r.part, frame)
	}
	if rs.frame == nil {
		rs.frame = make([]byte, 0, rs.frameSize)
	}
	frame := rs.frame
	err := source(func(row []byte) error {
		if len(frame)+len(row) > rs.frameSize {
			if err := put(frame); err != nil {
				return err
			}
			if frame = frame[:0]; len(row) > rs.frameSize {
				return put(row)
			}
		}
		frame = append(frame, row...)
		return nil
	})
	if err == nil {
		err = put(frame)
	}
	if r.cost > 0 {
		rs.list = append(rs.list, r)
	}
	return err
}

// drain merges all runs. While they are too many to be read at one time, it
// merges the oldest into one, and no more of them than it must.
func (rs *runs) drain(reverse bool, visit visitor) error {
	excess := -rs.memory
	for _, r := range rs.list {
		excess += r.cost
	}
	for excess > 0 && len(rs.list) > 2 {
		n, cost, largest := 0, 0, 0
		for _, r := range rs.list {
			if n >= 2 && (cost+r.cost > rs.memory || cost-largest >= excess) {
				break
			}
			n, cost, largest = n+1, cost+r.cost, max(largest, r.cost)
		}
		some := rs.list[:n]
		rs.list = rs.list[n:]
		if err := rs.write(func(visit visitor) error { return rs.merge(some, reverse, visit) }); err != nil {
			return err
		}
		excess += rs.list[len(rs.list)-1].cost - cost
	}
	return rs.merge(rs.list, reverse, visit)
}

func (rs *runs) merge(some []run, reverse bool, visit visitor) error {
	readers := make([]reader, len(some))
	for i, r := range some {
		var err error
		if readers[i], err = open(&rs.file, r.part); err != nil {
			return err
		}
	}
	return merge(readers, reverse, visit)
}

func (rs *runs) close() error {
	rs.list, rs.parts, rs.frame = nil, 0, nil
	return rs.file.Close()
}
