package exchange

import (
	"context"
	"fmt"
	"sync"
)

// An Inbox is where the frames of one consuming instance wait, in a queue for
// each link. Credit bounds their number.
type Inbox struct {
	hub    *Hub
	queues []*queue
	mu     sync.Mutex    // guards the items and ends of the queues
	filled chan struct{} // an item or an end has come
	stir   chan struct{} // some link has become unwanted

	turn    int    // the queue to try first
	lent    *queue // the queue of the frame that the consumer has now
	item    item
	decoded []byte
}

type queue struct {
	inbox    *Inbox
	link     *link
	consumer int

	items []item
	head  int
	ended bool

	// Only the consumer touches these.
	owed     map[int]int // credit not yet given back, by rank
	asking   []item      // the first has leave to send an oversized frame
	paused   bool
	declined bool
	closed   bool // its end has been reported
}

type item struct {
	frame          []byte
	rank, producer int
	odd            bool
	ask, stirred   bool
	mark           bool // all frames of the link, or of a superstep, lie before it
}

// An Arrival is a frame from one of an Inbox's inputs, or that input's end.
type Arrival struct {
	Input    int
	Producer int
	Frame    []byte // holds until the next call of Next
	End      bool   // of a feedback link: for one superstep
	Odd      bool   // it was sent in a superstep of odd number
	Stirred  bool   // nothing has come, but the consumer's output may be wanted no more
}

// NewInbox makes the Inbox of one instance, with an input for each link.
// A negative link keeps the place of an input that is served elsewhere.
func (h *Hub) NewInbox(consumer int, links []int) *Inbox {
	in := &Inbox{hub: h, filled: make(chan struct{}, 1), stir: make(chan struct{}, 1)}
	for _, id := range links {
		if id < 0 {
			in.queues = append(in.queues, &queue{closed: true, declined: true})
			continue
		}
		q := &queue{inbox: in, link: h.links[id], consumer: consumer, owed: map[int]int{}}
		q.link.update(func() { q.link.queues[consumer] = q })
		q.link.listening.Add(1)
		in.queues = append(in.queues, q)
	}
	return in
}

func (q *queue) push(it item) {
	q.change(func() {
		if q.head > 0 && len(q.items) == cap(q.items) {
			n := copy(q.items, q.items[q.head:])
			clear(q.items[n:])
			q.items, q.head = q.items[:n], 0
		}
		q.items = append(q.items, it)
	})
}

func (q *queue) end() { q.change(func() { q.ended = true }) }

func (q *queue) change(fn func()) {
	q.inbox.mu.Lock()
	fn()
	q.inbox.mu.Unlock()
	select {
	case q.inbox.filled <- struct{}{}:
	default:
	}
}

// stirInboxes wakes the consumers that wait. One that gets no records would
// otherwise never decline its input, and keep an endless producer going.
func (h *Hub) stirInboxes() {
	for _, l := range h.links {
		if l.Feedback {
			continue
		}
		for _, q := range l.queues {
			select {
			case q.inbox.stir <- struct{}{}:
			default:
			}
		}
	}
}

// Pause stops or resumes taking from an input. Its producers wait meanwhile.
func (in *Inbox) Pause(input int, paused bool) { in.queues[input].paused = paused }

// Decline says that an input's records are no longer needed. They are still
// taken, counted and credited, so Next must be called until the input ends.
func (in *Inbox) Decline(input int) {
	q := in.queues[input]
	if q.declined {
		return
	}
	q.declined, q.paused = true, false
	if q.link.listening.Add(-1) == 0 {
		in.hub.Nudge()
	}
}

// Next waits for the next arrival. Inputs take turns.
func (in *Inbox) Next(ctx context.Context) (Arrival, error) {
	for {
		if err := in.release(); err != nil {
			return Arrival{}, err
		}
		input, it, err := in.take(ctx)
		if err != nil {
			return Arrival{}, err
		}
		q := in.queues[input]
		switch {
		case it.stirred:
			return Arrival{Stirred: true}, nil
		case it.mark:
			return Arrival{Input: input, End: true}, nil
		case it.ask:
			err = q.admit(it)
		default:
			in.lent, in.item, in.decoded = q, it, it.frame
			if q.declined {
				continue
			}
			if in.decoded, err = in.hub.decode(q.link.Codecs, it.frame); err == nil {
				return Arrival{Input: input, Producer: it.producer, Frame: in.decoded, Odd: it.odd}, nil
			}
		}
		if err != nil {
			return Arrival{}, fmt.Errorf("stream %q: %w", q.link.Stream, err)
		}
	}
}

func (in *Inbox) release() error {
	q, it := in.lent, in.item
	if q == nil {
		return nil
	}
	in.hub.Pool.Put(in.decoded)
	in.lent, in.item, in.decoded = nil, item{}, nil
	if err := q.repay(it); err != nil {
		return fmt.Errorf("stream %q: %w", q.link.Stream, err)
	}
	return nil
}

// take waits for an item, or for the end of a queue, which it gives as a mark.
func (in *Inbox) take(ctx context.Context) (input int, it item, err error) {
	defer startWait(ctx)(false)
	for ctx.Err() == nil {
		if input, it, ok := in.poll(); ok {
			return input, it, nil
		}
		select {
		case <-in.filled:
		case <-in.stir:
			return 0, item{stirred: true}, nil
		case <-ctx.Done():
		}
	}
	return 0, item{}, ctx.Err()
}

func (in *Inbox) poll() (input int, it item, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for range in.queues {
		input, in.turn = in.turn, (in.turn+1)%len(in.queues)
		switch q := in.queues[input]; {
		case q.paused || q.closed:
		case q.head < len(q.items):
			it, q.items[q.head] = q.items[q.head], item{}
			q.head++
			return input, it, true
		case q.ended:
			q.closed = true
			return input, item{mark: true}, true
		}
	}
	return 0, item{}, false
}
