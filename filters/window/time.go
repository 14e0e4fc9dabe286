package window

import (
	"bytes"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

// A timed is a record with its time read.
type timed struct {
	from       streams.Origin
	key, value []byte
	at         int64
}

// eachTimed returns a Process that hands fn the records that are not bad.
func (d *design) eachTimed(c *filters.Context, fn func(*timed) error) func(int, *streams.Batch) error {
	var t timed
	var known []byte // the text of t.at: neighbours in a log mostly share it
	read := func(b *streams.Batch, i int, r streams.Record) (err error) {
		text, _, _ := bytes.Cut(r.Value, []byte{'\t'})
		if d.Time != nil {
			if text, err = field(b.Line(i), *d.Time, "time"); err != nil {
				return err
			}
		}
		if len(known) == 0 || !bytes.Equal(text, known) {
			known = known[:0]
			if t.at, err = d.clock.parse(text); err != nil {
				return err
			}
			known = append(known, text...)
		}
		t.from, t.key = b.Origin(i), r.Key
		t.value, err = d.valueOf(b, i, r)
		return err
	}
	return func(_ int, b *streams.Batch) error {
		for i, r := range b.All() {
			err := read(b, i, r)
			if err != nil {
				err = c.Bad(b, i, err)
			} else {
				err = fn(&t)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (d *design) timeBounds(dst, _ []byte, window int64) []byte {
	start := window * d.slide
	return d.clock.append(append(d.clock.append(dst, start), '\t'), start+d.size)
}

// startBatch keeps all windows open to the end, so nothing is late.
func (d *design) startBatch(c *filters.Context) (filters.Filter, error) {
	return d.startAssigning(c, d.inner.Start, results(c, d.timeBounds))
}

func (d *design) startPartial(c *filters.Context) (filters.Filter, error) {
	return d.startAssigning(c, d.inner.Partial, c.Out[0].Send)
}

func (d *design) startAssigning(c *filters.Context, start starter, sink func(*streams.Batch) error) (filters.Filter, error) {
	t, err := newTally(c, start, c.Memory, sink)
	if err != nil {
		return filters.Filter{}, err
	}
	process := d.eachTimed(c, func(r *timed) error {
		for window, last := d.covering(r.at); window <= last; window++ {
			if err := t.add(r.from, r.key, window, r.value); err != nil {
				return err
			}
		}
		return nil
	})
	return filters.Filter{Process: process, Finish: t.finish, Close: t.Close}, nil
}

func (d *design) startMerge(c *filters.Context) (filters.Filter, error) {
	merge := d.inner.Merge
	if merge == nil {
		merge = d.inner.Start
	}
	t, err := newTally(c, merge, c.Memory, results(c, d.timeBounds))
	return filters.Filter{Process: t.Process, Finish: t.finish, Close: t.Close}, err
}
