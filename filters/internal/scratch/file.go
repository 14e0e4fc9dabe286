package scratch

import (
	"context"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/state"
	"github.com/watershed-hpc/watershed/streams/segment"
)

// A File holds frames in numbered parts, and counts them as spilled. It is made
// on disk when the first one comes, and must be closed.
type File struct {
	Context *filters.Context
	spill   *segment.Spill
}

// Empty says that there is no frame.
func (f *File) Empty() bool { return f.spill == nil }

// Append adds a frame to a part, unless the job has been cancelled.
func (f *File) Append(part int, frame []byte) (err error) {
	if f.Context.Err() != nil {
		return context.Cause(f.Context)
	}
	if f.spill == nil {
		if f.spill, err = segment.NewSpill(f.Context.Scratch); err != nil {
			return err
		}
	}
	f.Context.Count(filters.SpilledBytes, int64(len(frame)))
	return f.spill.Append(part, frame)
}

// Frames starts reading a part of a File that is not empty.
func (f *File) Frames(part int) (*segment.Cursor, error) { return f.spill.Frames(part) }

// Each calls fn with the frames of a part, in order.
func (f *File) Each(part int, fn func(frame []byte) error) error {
	if f.spill == nil {
		return nil
	}
	return state.EachFrame(f.spill, part, fn)
}

// Close frees the disk space, and leaves the File empty, for further use.
func (f *File) Close() error {
	spill := f.spill
	if f.spill = nil; spill == nil {
		return nil
	}
	return spill.Close()
}
