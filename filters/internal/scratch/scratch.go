// Package scratch deals a filter's rows out to the parts of one scratch file.
package scratch

import (
	"context"

	"github.com/watershed-hpc/watershed/filters"
)

// Parts fills a frame for each part, and writes it when it is full. It must be closed.
type Parts struct {
	full   int
	frames [][]byte
	file   File
}

// New returns n empty parts, whose frames take about so much memory together.
func New(c *filters.Context, n int, memory int64) *Parts {
	// A frame that grows leaves as much again in garbage.
	return &Parts{file: File{Context: c}, full: int(min(max(memory/int64(2*n), 1<<10), 128<<10)), frames: make([][]byte, n)}
}

// Frame is the one that a part is filling. Append to it, and give it to Put.
func (p *Parts) Frame(part int) []byte { return p.frames[part] }

// Put takes a part's frame back.
func (p *Parts) Put(part int, frame []byte) error {
	if p.frames[part] = frame; len(frame) < p.full {
		return nil
	}
	return p.write(part)
}

func (p *Parts) write(part int) error {
	frame := p.frames[part]
	if p.frames[part] = frame[:0]; cap(frame) > 2*p.full { // do not keep the room that one giant took
		p.frames[part] = nil
	}
	return p.file.Append(part, frame)
}

// Flush writes all frames, and gives up their memory.
func (p *Parts) Flush() error {
	for part, frame := range p.frames {
		if len(frame) > 0 {
			if err := p.write(part); err != nil {
				return err
			}
		}
	}
	clear(p.frames)
	return nil
}

// Each calls fn with the frames of a part, and removes none. fn may add to other parts.
func (p *Parts) Each(part int, fn func(frame []byte) error) error {
	if c := p.file.Context; c.Err() != nil {
		return context.Cause(c)
	}
	if err := p.file.Each(part, fn); err != nil {
		return err
	}
	if len(p.frames[part]) == 0 {
		return nil
	}
	return fn(p.frames[part])
}

// Close frees the file, and leaves all parts empty.
func (p *Parts) Close() error {
	clear(p.frames)
	return p.file.Close()
}
