package window

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

const (
	lateRecords = "late records"
	// leastMemory is what an open window takes, however few keys it has.
	leastMemory = 64 << 10
)

// A stream is windows by time in a continuous job: each has a tally of its own,
// which is finished when the watermark passes its end.
type stream struct {
	*design
	c       *filters.Context
	sink    func(*streams.Batch) error
	open    map[int64]*tally
	numbers []int64 // of those, ascending
	touched []*tally

	latest   int64
	next     int64 // windows before this one are closed
	settle   time.Duration
	settling []mark
	lastSeen time.Time
	timer    *time.Timer
	late     int64
}

// A mark is the latest time as it stood at some moment.
type mark struct {
	latest int64
	due    time.Time
}

func (d *design) startStream(c *filters.Context) filters.Filter {
	s := &stream{design: d, c: c, sink: results(c, d.timeBounds), open: map[int64]*tally{}, latest: math.MinInt64, next: math.MinInt64}
	if d.Settle != nil {
		s.settle = *d.Settle
	}
	s.timer = time.AfterFunc(time.Hour, c.Wake)
	each := d.eachTimed(c, s.add)
	process := func(port int, b *streams.Batch) error {
		before := s.latest
		if err := each(port, b); err != nil {
			return err
		}
		return s.endBatch(before)
	}
	finish := func() error { return s.closeBefore(math.MaxInt64) }
	return filters.Filter{Process: process, Flush: s.flush, Finish: finish, Close: s.close}
}

func (s *stream) add(r *timed) error {
	if r.at > s.latest {
		if s.latest = r.at; s.settle == 0 {
			if err := s.advance(r.at); err != nil {
				return err
			}
		}
	}
	first, last := s.covering(r.at)
	if first < s.next && first <= last {
		s.late++
	}
	for window := max(first, s.next); window <= last; window++ {
		t, err := s.tallyOf(window)
		if err != nil {
			return err
		}
		if len(t.frame) == 0 {
			s.touched = append(s.touched, t)
		}
		if err := t.add(r.from, r.key, window, r.value); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) tallyOf(window int64) (t *tally, err error) {
	if t = s.open[window]; t != nil {
		return t, nil
	}
	if int64(len(s.open))*leastMemory > 2*s.c.Memory+mostOverlap*leastMemory {
		return nil, fmt.Errorf("%d windows are open at once, which is too many for its %s: lower lateness or settle, raise slide, or raise --memory", len(s.open), streams.Size(s.c.Memory))
	}
	usual := (s.size+s.Lateness.Milliseconds())/s.slide + 1
	if t, err = newTally(s.c, s.inner.Start, max(s.c.Memory/usual, leastMemory), s.sink); err != nil {
		return nil, err
	}
	at, _ := slices.BinarySearch(s.numbers, window)
	s.open[window], s.numbers = t, slices.Insert(s.numbers, at, window)
	return t, nil
}

func (s *stream) endBatch(before int64) error {
	for _, t := range s.touched { // so that a bad value is reported now
		if err := t.catchUp(); err != nil {
			return err
		}
	}
	clear(s.touched)
	s.touched, s.lastSeen = s.touched[:0], time.Now()
	if s.late > 0 {
		s.c.Count(lateRecords, s.late)
		s.c.Warn(fmt.Sprintf("records reach filter %q after their windows have closed, and are left out of those; raise its lateness to wait for them", s.c.Name))
		s.late = 0
	}
	if s.settle > 0 && s.latest > before {
		s.settling = append(s.settling, mark{s.latest, s.lastSeen.Add(s.settle)})
	}
	return s.flush()
}

// flush moves the watermark by real time, and sets the timer for its next move.
func (s *stream) flush() error {
	now, wait := time.Now(), time.Hour
	// A backlog opens windows faster than they settle: memory then cuts the wait short.
	for len(s.settling) > 0 && (!now.Before(s.settling[0].due) || int64(len(s.open))*leastMemory > s.c.Memory) {
		if err := s.advance(s.settling[0].latest); err != nil {
			return err
		}
		s.settling = s.settling[1:]
	}
	if len(s.settling) > 0 {
		wait = s.settling[0].due.Sub(now)
	}
	if s.Idle > 0 && len(s.numbers) > 0 {
		left := s.Idle - now.Sub(s.lastSeen)
		if left <= 0 {
			return s.closeBefore(s.numbers[len(s.numbers)-1] + 1)
		}
		wait = min(wait, left)
	}
	s.timer.Reset(wait)
	return nil
}

// advance closes the windows that end by the watermark.
func (s *stream) advance(latest int64) error {
	first, _ := s.covering(latest - s.Lateness.Milliseconds())
	return s.closeBefore(first)
}

func (s *stream) closeBefore(next int64) error {
	for s.next = max(s.next, next); len(s.numbers) > 0 && s.numbers[0] < s.next; {
		t := s.open[s.numbers[0]]
		delete(s.open, s.numbers[0])
		s.numbers = s.numbers[1:]
		if err := t.finish(); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) close() (err error) {
	s.timer.Stop()
	for _, t := range s.open {
		err = errors.Join(err, t.Close())
	}
	return err
}
