package exchange

import (
	"context"
	"sync"

	"github.com/watershed-hpc/watershed/jobs/internal/control"
)

// A Loop is one rank's part in the supersteps of some links.
type Loop struct {
	hub      *Hub
	links    []*link
	units    int64
	wantSave func() bool

	mu       sync.Mutex
	stepping int64 // units that have not finished this superstep
	halting  int64 // units that have, with a vote to halt
	fedBack  int64 // frames sent before this superstep
	over     bool
	next     *turn
}

// An Outcome is how a superstep ended.
type Outcome struct {
	Over bool // it was the last
	Save bool // the loop is to be saved before the next
}

type turn struct {
	Outcome
	ended chan struct{}
}

// NewLoop joins links into a loop with so many units on this rank, about to
// start a superstep. wantSave may be nil. All ranks make the same loops.
func (h *Hub) NewLoop(links []int, units, superstep int, wantSave func() bool) *Loop {
	loop := &Loop{hub: h, units: int64(units), stepping: int64(units), wantSave: wantSave, next: &turn{ended: make(chan struct{})}}
	for _, id := range links {
		h.links[id].unwanted.Store(false) // as it was found while its stage was yet to come
		h.links[id].odd.Store(superstep%2 == 1)
		loop.links = append(loop.links, h.links[id])
	}
	h.loops = append(h.loops, loop)
	return loop
}

// Vote says that a unit has finished the superstep and closed its outlets, and
// waits until all have and all that was fed back has arrived.
func (loop *Loop) Vote(ctx context.Context, halt bool) (Outcome, error) {
	loop.mu.Lock()
	t := loop.next
	if halt {
		loop.halting++
	}
	loop.stepping--
	last := loop.stepping == 0
	loop.mu.Unlock()
	if last {
		loop.hub.Nudge()
	}
	select {
	case <-t.ended:
		return t.Outcome, nil
	case <-ctx.Done():
		return Outcome{}, ctx.Err()
	}
}

func (loop *Loop) tally() control.Tally {
	loop.mu.Lock()
	defer loop.mu.Unlock()
	if loop.over {
		return control.Settled
	}
	t := control.Tally{Producing: loop.stepping}
	t.Sent, t.Received = loop.feedback()
	t.Listening = loop.units - loop.halting + t.Sent - loop.fedBack
	if loop.wantSave != nil && loop.wantSave() {
		t.Saving = 1
	}
	return t
}

func (loop *Loop) feedback() (sent, received int64) {
	for _, l := range loop.links {
		if l.Feedback {
			sent, received = sent+l.sent.Load(), received+l.received.Load()
		}
	}
	return sent, received
}

// advance makes the links ready for the next superstep, then lets the units go on.
func (loop *Loop) advance(outcome Outcome) {
	loop.mu.Lock()
	defer loop.mu.Unlock()
	loop.over, loop.stepping, loop.halting = outcome.Over, loop.units, 0
	loop.fedBack, _ = loop.feedback()
	for _, l := range loop.links {
		if outcome.Over {
			break
		}
		l.ended = false
		l.odd.Store(!l.odd.Load())
		l.producing.Store(loop.hub.here(l.Producers))
		for _, q := range l.queues {
			if l.Feedback {
				q.push(item{mark: true})
			} else {
				q.change(func() { q.ended, q.closed = false, false })
			}
		}
	}
	loop.next.Outcome = outcome
	close(loop.next.ended)
	loop.next = &turn{ended: make(chan struct{})}
}
