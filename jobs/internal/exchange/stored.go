package exchange

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/watershed-hpc/watershed/streams"
)

// storedFrame is the size of frames at rest, where there is no latency to hide
// and many parts to fill.
const storedFrame = 64 << 10

// A Shelf is where the frames of a stored link go, in place of its consumers.
type Shelf struct {
	Parts    int
	Producer int // the part for a local link
	Buffer   int // see Link
	// Deal shares out a local link, whose producers are files in no order.
	Deal bool
	// Boundaries are those of a range link.
	Boundaries []Boundary
	// Sampled has the Outlet draw a sample, for Close to return.
	Sampled bool
	Put     func(part int, frame []byte) error
}

// A StoredOutlet is an Outlet whose frames are kept for a later stage. A
// broadcast is kept once, in part 0, and the records of a one-at-a-time link
// each in the part of its number.
type StoredOutlet struct {
	*Outlet
	sampler *sampler
	dealt   int
}

// NewStoredOutlet makes one unit's end of a stored link.
func (h *Hub) NewStoredOutlet(id int, shelf Shelf) *StoredOutlet {
	l := &link{Link: h.links[id].Link}
	l.Frame, l.Buffer = min(l.Frame*16, storedFrame), shelf.Buffer
	if l.Policy.Spread == streams.Local && shelf.Deal && !l.PerFile {
		l.Policy.Spread = streams.OnDemand
	}
	s := &StoredOutlet{Outlet: h.newOutlet(l, shelf.Producer, shelf.Parts)}
	if l.Policy.Spread == streams.Ranged {
		s.setRouter(rangeRouter(l.compare(), shelf.Boundaries))
	}
	if shelf.Sampled {
		s.sampler = newSampler(storedSamples, shelf.Producer)
	}
	s.ramp = 2 * shelf.Parts
	s.vote = func() {}
	s.deliver = func(part int, frame []byte) error {
		switch {
		case l.OneAtATime:
			part = s.dealt
		case l.Policy.Spread == streams.OnDemand:
			part = (shelf.Producer + s.dealt) % shelf.Parts
		case l.Policy.Spread == streams.Local && shelf.Deal:
			part = s.file % shelf.Parts
		case l.Policy.Spread == streams.Local:
			part = shelf.Producer
		}
		s.dealt++
		defer h.Pool.Put(frame)
		return shelf.Put(part, frame)
	}
	return s
}

// storedSamples is half the most records that one unit draws.
const storedSamples = 256

// Write keeps a batch.
func (s *StoredOutlet) Write(b *streams.Batch) error {
	if s.sampler != nil {
		s.sampler.draw(b)
	}
	return s.Outlet.Write(b)
}

// Sample is what has been drawn, if the shelf asked for that.
func (s *StoredOutlet) Sample() Sample { return s.sampler.Sample }

// Frames is the number that have been put on the shelf.
func (s *StoredOutlet) Frames() int { return s.dealt }

// Frames yields the frames of a stored input, then [io.EOF].
type Frames interface {
	Next() ([]byte, error)
}

// A StoredInbox serves a unit's stored inputs, each in its turn. Inputs that
// are not stored, as within a loop, come from a live Inbox.
type StoredInbox struct {
	hub    *Hub
	inputs []storedInput
	live   *Inbox
	lent   []byte
}

type storedInput struct {
	link             *link
	frames           Frames // nil if it is not stored, or has ended
	paused, declined bool
}

// NewStoredInbox makes an inbox with an input for each link. live may be nil.
func (h *Hub) NewStoredInbox(links []int, frames []Frames, live *Inbox) *StoredInbox {
	in := &StoredInbox{hub: h, live: live, inputs: make([]storedInput, len(links))}
	for i, id := range links {
		if id >= 0 {
			in.inputs[i] = storedInput{link: h.links[id], frames: frames[i]}
		}
	}
	return in
}

// Pause stops or resumes taking from an input.
func (in *StoredInbox) Pause(input int, paused bool) { in.inputs[input].paused = paused }

// Decline ends an input early.
func (in *StoredInbox) Decline(input int) {
	in.inputs[input].declined, in.inputs[input].paused = true, false
}

// Next returns the next frame, or the end, of the first input that is open.
func (in *StoredInbox) Next(ctx context.Context) (Arrival, error) {
	in.hub.Pool.Put(in.lent)
	in.lent = nil
	for i := range in.inputs {
		s := &in.inputs[i]
		if s.frames == nil || s.paused {
			continue
		}
		frame, err := s.frames.Next()
		if s.declined || errors.Is(err, io.EOF) {
			s.frames = nil
			return Arrival{Input: i, End: true}, nil
		}
		if err == nil && len(s.link.Codecs) > 0 {
			frame, err = in.hub.decode(s.link.Codecs, in.hub.Pool.clone(frame))
			in.lent = frame
		}
		if err != nil {
			return Arrival{}, fmt.Errorf("stream %q: %w", s.link.Stream, err)
		}
		return Arrival{Input: i, Frame: frame}, ctx.Err()
	}
	return in.live.Next(ctx)
}
