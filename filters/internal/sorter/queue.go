package sorter

import (
	"errors"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/scratch"
	"github.com/watershed-hpc/watershed/streams"
)

// A Queue keeps any number of records in the order in which they came.
type Queue struct {
	len   int
	limit int // of one buffer

	// Records are added at the back, which is a file and then a buffer. The front
	// takes over one of these whenever it is used up.
	back       scratch.File
	backRows   []byte
	front      scratch.File
	frontRows  []byte
	frontReads reader
	popped     int // from the front since it was filled
}

// NewQueue returns a Queue that takes up to memory bytes as it needs them. It
// must be closed.
func NewQueue(c *filters.Context, memory int64) *Queue {
	// There are three buffers, and the garbage from growing them.
	return &Queue{back: scratch.File{Context: c}, limit: int(min(max(memory/6, 1<<10), 4<<20))}
}

// Len is the number of records.
func (q *Queue) Len() int { return q.len }

// Add copies a record to the back.
func (q *Queue) Add(r streams.Record) error {
	if len(q.backRows) > 0 && len(q.backRows)+len(r.Key)+len(r.Value)+maxHeader > q.limit {
		if err := q.back.Append(0, q.backRows); err != nil {
			return err
		}
		q.backRows = q.backRows[:0]
	}
	q.backRows = appendRow(q.backRows, r)
	q.len++
	return nil
}

// Pop removes the first record, which must exist. It holds until the next Pop.
func (q *Queue) Pop() (streams.Record, error) {
	err := q.frontReads.next()
	for err == nil && q.frontReads.data == nil {
		if err = q.refill(); err == nil {
			err = q.frontReads.next()
		}
	}
	q.len--
	q.popped++
	return q.frontReads.row.record(), err
}

func (q *Queue) refill() (err error) {
	if err := q.front.Close(); err != nil {
		return err
	}
	q.popped = 0
	switch {
	case !q.back.Empty():
		q.front, q.back = q.back, scratch.File{Context: q.back.Context}
		q.frontReads, err = open(&q.front, 0)
	case len(q.backRows) > 0:
		q.frontRows, q.backRows = q.backRows, q.frontRows[:0]
		q.frontReads = reader{unread: q.frontRows}
	default:
		panic("Pop of an empty queue")
	}
	return err
}

// Each calls fn with every record, and removes none. A record from Pop no longer holds.
func (q *Queue) Each(fn func(streams.Record) error) error {
	if !q.front.Empty() && q.popped > q.len { // passing over those would cost more than all else
		rest := Queue{back: scratch.File{Context: q.back.Context}, limit: q.limit}
		err := errors.Join(q.each(rest.Add), q.Close())
		if *q = rest; err != nil {
			return err
		}
	}
	return q.each(fn)
}

func (q *Queue) eachInFront(fn func(streams.Record) error) error {
	if q.front.Empty() {
		r := reader{unread: q.frontReads.unread}
		return r.each(fn)
	}
	r, err := open(&q.front, 0)
	for n := q.popped; n > 0 && err == nil; n-- {
		err = r.next()
	}
	if err != nil {
		return err
	}
	return r.each(fn)
}

func (q *Queue) each(fn func(streams.Record) error) error {
	if err := q.eachInFront(fn); err != nil {
		return err
	}
	if !q.back.Empty() {
		r, err := open(&q.back, 0)
		if err == nil {
			err = r.each(fn)
		}
		if err != nil {
			return err
		}
	}
	r := reader{unread: q.backRows}
	return r.each(fn)
}

func (r *reader) each(fn func(streams.Record) error) error {
	for {
		if err := r.next(); err != nil || r.data == nil {
			return err
		}
		if err := fn(r.row.record()); err != nil {
			return err
		}
	}
}

// Close frees the scratch files and leaves the Queue empty, for further use.
func (q *Queue) Close() error {
	q.len, q.backRows, q.frontReads = 0, q.backRows[:0], reader{}
	return errors.Join(q.back.Close(), q.front.Close())
}
