package exchange

import (
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/watershed-hpc/watershed/streams/segment"
)

// A Hold keeps frames until they are needed: in memory up to a limit, and from
// then on in a spill.
type Hold struct {
	Memory  int64
	Scratch string
	Spilled func(bytes int64)

	used   int64
	frames map[int][][]byte
	spill  *segment.Spill
}

// Add copies a frame to the end of a part.
func (h *Hold) Add(part int, frame []byte) error {
	if h.frames == nil {
		h.frames = map[int][][]byte{}
	}
	if h.spill == nil {
		if kept := slices.Clone(frame); h.used+int64(cap(kept)+slack) <= h.Memory {
			h.used += int64(cap(kept) + slack)
			h.frames[part] = append(h.frames[part], kept)
			return nil
		}
		var err error
		if h.spill, err = segment.NewSpill(h.Scratch); err != nil {
			return err
		}
	}
	if _, known := h.frames[part]; !known {
		h.frames[part] = nil
	}
	h.Spilled(int64(len(frame)))
	return h.spill.Append(part, frame)
}

// Drain calls fn with every frame, part by part, and leaves the Hold empty.
func (h *Hold) Drain(fn func(frame []byte) error) error {
	defer h.Close()
	return h.each(true, fn)
}

// Replay is like Drain, but keeps the frames.
func (h *Hold) Replay(fn func(frame []byte) error) error { return h.each(false, fn) }

func (h *Hold) each(drop bool, fn func(frame []byte) error) error {
	for _, part := range slices.Sorted(maps.Keys(h.frames)) {
		frames := h.frames[part]
		for i, frame := range frames {
			if drop {
				frames[i] = nil
			}
			if err := fn(frame); err != nil {
				return err
			}
		}
		if err := h.readSpill(part, fn); err != nil {
			return err
		}
	}
	return nil
}

func (h *Hold) readSpill(part int, fn func([]byte) error) error {
	if h.spill == nil {
		return nil
	}
	cursor, err := h.spill.Frames(part)
	for err == nil {
		var frame []byte
		if frame, err = cursor.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = fn(frame)
		}
	}
	return err
}

// Close drops what is held.
func (h *Hold) Close() {
	if h.spill != nil {
		_ = h.spill.Close() // nothing in it is needed
	}
	h.used, h.frames, h.spill = 0, nil, nil
}
