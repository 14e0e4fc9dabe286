package python

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/scratch"
	"github.com/watershed-hpc/watershed/streams"
)

// take handles a piece of the output of the oldest parcel.
func (w *crew) take(m *message) error {
	s := w.steps[m.Step]
	switch {
	case m.Port < 0 || m.Port >= len(s.setup.Ports):
		return errGarbled
	case s.setup.Ports[m.Port].Form == asSample:
		return s.learn(m)
	case w.holds:
		return w.held.add(w.c, m)
	}
	defer w.worker.recycle(m)
	return w.deliver(w.flight[0], m)
}

// learn halts once all ports have shown enough rows, or one has long since: the other
// may never have any. The rows that a filter rejects serve only if it keeps none.
func (s *step) learn(m *message) error {
	rejected, longest := m.Port == len(s.wanted), 2*time.Second
	if rejected {
		longest = 30 * time.Second
	}
	if !rejected {
		s.learntAt = cmp.Or(s.learntAt, time.Now())
		s.wanted[m.Port].Learn(m.Columns, m.Enough)
	} else if s.learntAt.IsZero() {
		s.wanted[0].Learn(m.Columns, false)
	}
	if !m.Enough {
		return nil
	}
	if s.enoughAt.IsZero() {
		s.enoughAt, s.enoughOf = time.Now(), m.Port
	}
	if !rejected && (len(s.wanted) == 1 || m.Port != s.enoughOf) || time.Since(s.enoughAt) > longest {
		return filters.ErrHalt
	}
	return nil
}

// hasSampledLong ends a sample of rare rows, whose next may be terabytes away.
func (s *step) hasSampledLong() bool {
	return !s.learntAt.IsZero() && time.Since(s.learntAt) > 10*time.Second
}

func (w *crew) deliver(p *parcel, m *message) error {
	err := w.emit(p, m)
	if streams.IsHalt(err) && m.Step > 0 { // the head's own ports say when nobody needs anything
		return nil
	}
	return err
}

func (w *crew) emit(p *parcel, m *message) error {
	s := w.steps[m.Step]
	port, out := s.setup.Ports[m.Port], s.c.Out[m.Port]
	if port.Form == asCount {
		w.spans = slices.Grow(w.spans[:0], m.Rows)[:m.Rows] // which stay zero
		w.batch.SetKeys(nil, w.spans, nil)
		return out.Send(&w.batch)
	}
	if len(m.buffers) == 0 || len(m.buffers[0]) != 8*m.Rows {
		return errGarbled
	}
	w.rows, w.origins = w.rows[:0], w.origins[:0]
	for id := range slices.Chunk(m.buffers[0], 8) {
		id := int64(binary.LittleEndian.Uint64(id))
		w.rows, w.origins = append(w.rows, int32(p.record(id))), append(w.origins, p.origin(id))
	}
	switch {
	case port.Form == asMask && !slices.Contains(w.rows, -1):
		return w.emitRecords(p, out)
	case port.Form == asLines && len(m.buffers) == 2:
		return w.emitLines(append(m.buffers[1], '\n'), port.Peers, out)
	case port.Form == asLines && len(m.buffers) == 3:
		var ok bool
		if w.text, ok = appendJSONLines(w.text[:0], m.buffers[2], m.Rows); ok {
			return w.emitLines(w.text, port.Peers, out)
		}
	case port.Form == asColumns && setVectors(s.vectors[m.Port], m.buffers[1:], m.Rows):
		w.batch.SetColumns(&s.gives[m.Port], s.vectors[m.Port], w.origins)
		return out.Send(&w.batch)
	}
	return errGarbled
}

// emitRecords passes on w.rows of a parcel, just as they came.
func (w *crew) emitRecords(p *parcel, out *streams.Writer) error {
	if p.vectors != nil {
		w.view.SetColumns(&w.head.in.Schema, p.vectors, p.origins)
		w.batch.SetRows(&w.view, w.rows)
		return out.Send(&w.batch)
	}
	for _, i := range w.rows {
		if err := out.EmitFrom(p.origins[i], streams.ParseLine(p.line(int(i)))); err != nil {
			return err
		}
	}
	return out.Flush()
}

// emitLines copies them only if they need their origins, or a look at their lengths.
func (w *crew) emitLines(text []byte, withOrigins bool, out *streams.Writer) error {
	if !withOrigins && len(text) <= w.c.MaxRecord {
		w.batch.SetText(text, streams.Origin{})
		return out.Send(&w.batch)
	}
	for _, from := range w.origins {
		var line []byte
		line, text, _ = bytes.Cut(text, []byte{'\n'})
		if err := out.EmitFrom(from, streams.ParseLine(line)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// mostHeld is small, since the instance's memory is meant for its worker.
const mostHeld = 4 << 20

// held are the pieces of a parcel that may yet be run again.
type held struct {
	pieces []*message
	size   int
	spill  scratch.File // the later ones, if there are many
}

func (h *held) add(c *filters.Context, m *message) error {
	if h.size < mostHeld {
		h.pieces, h.size = append(h.pieces, m), h.size+cap(m.raw)
		return nil
	}
	h.spill.Context = c
	return h.spill.Append(0, m.raw)
}

func (h *held) commit(from *process, deliver func(*message) error) error {
	defer h.discard()
	for _, m := range h.pieces {
		if err := deliver(m); err != nil {
			return err
		}
		from.recycle(m)
	}
	return h.spill.Each(0, func(raw []byte) error {
		m, err := parseMessage(slices.Clip(raw))
		if err != nil {
			return err
		}
		return deliver(m)
	})
}

func (h *held) discard() {
	_ = h.spill.Close() // nothing in it is needed
	*h = held{}
}
