package exchange

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/watershed-hpc/watershed/jobs/internal/control"
	"github.com/watershed-hpc/watershed/streams"
)

// Memory is the name under which frames that stay on their rank are counted.
const Memory = "memory"

// Config is what a Hub needs of its rank.
type Config struct {
	Rank     int
	Hosts    []string
	Pool     *Pool
	MaxFrame int
	Nudge    func()      // a vote has changed
	OnFail   func(error) // frames can no longer be moved
}

// A Hub is one rank's end of all links. It is the deliverer of every
// transport, and casts the rank's votes on the streams.
type Hub struct {
	Config
	// Senders must hold every transport that a link names before a frame is sent.
	Senders map[string]streams.Sender
	links   []*link
	loops   []*Loop
	sentTo  []atomic.Int64 // bytes, by rank
}

// A link is the state of a Link on this rank.
type link struct {
	Link
	id     int
	queues map[int]*queue // of the consumers on this rank; fixed before any frame is sent

	producing, listening atomic.Int64
	sent, received       atomic.Int64
	unwanted             atomic.Bool
	ended                bool            // only the rounds touch it
	odd                  atomic.Bool     // the superstep's number is
	bytes                [3]atomic.Int64 // by path

	mu      sync.Mutex
	changed sync.Cond    // credit, a grant, or the end of all need for them
	used    []int32      // this rank's credit with each consumer that is taken
	granted map[int]bool // by producer
	next    int          // where the search for a free consumer starts
}

// A path is the way from this rank to another.
type path int

const (
	inRank path = iota
	inHost
	betweenHosts
)

// NewHub prepares the links. Inboxes must be made before any rank sends.
func NewHub(c Config, links []Link) *Hub {
	h := &Hub{Config: c, Senders: map[string]streams.Sender{}, sentTo: make([]atomic.Int64, len(c.Hosts))}
	for id, spec := range links {
		l := &link{Link: spec, id: id, queues: map[int]*queue{}, granted: map[int]bool{}}
		l.changed.L = &l.mu
		if l.producing.Store(h.here(l.Producers)); l.producing.Load() > 0 {
			l.used = make([]int32, len(l.Consumers))
		}
		h.links = append(h.links, l)
	}
	return h
}

// here counts the instances on this rank.
func (h *Hub) here(places []int) (n int64) {
	for _, rank := range places {
		if rank == h.Rank {
			n++
		}
	}
	return n
}

// Watch frees the producers that wait for credit once ctx is done.
func (h *Hub) Watch(ctx context.Context) {
	context.AfterFunc(ctx, func() {
		for _, l := range h.links {
			l.update(func() {})
		}
	})
}

func (l *link) update(change func()) {
	l.mu.Lock()
	change()
	l.mu.Unlock()
	l.changed.Broadcast()
}

func (h *Hub) pathTo(rank int) path {
	switch {
	case rank == h.Rank:
		return inRank
	case h.Hosts[rank] == h.Hosts[h.Rank]:
		return inHost
	}
	return betweenHosts
}

func (l *link) transport(p path) string { return [...]string{Memory, l.Near, l.Far}[p] }

// post labels a frame and gives it to the transport for a rank.
func (h *Hub) post(l *link, rank int, frame []byte, lab label) error {
	lab.link = l.id
	p := h.pathTo(rank)
	if p == inRank {
		return h.accept(rank, frame, lab)
	}
	if frame == nil {
		frame = h.Pool.Get(0)
	}
	if err := h.Senders[l.transport(p)].Send(rank, lab.append(frame)); err != nil {
		return fmt.Errorf("cannot send to rank %d on %s by %s: %w", rank, h.Hosts[rank], l.transport(p), err)
	}
	return nil
}

// Deliver takes a frame from a transport.
func (h *Hub) Deliver(from int, frame []byte) {
	payload, lab, err := cutLabel(frame)
	if err == nil {
		err = h.accept(from, payload, lab)
	}
	if err != nil {
		h.Fail(fmt.Errorf("from rank %d: %w", from, err))
	}
}

// Fail takes a transport's failure.
func (h *Hub) Fail(err error) { h.OnFail(err) }

func (h *Hub) accept(from int, payload []byte, lab label) error {
	if lab.link >= len(h.links) {
		return fmt.Errorf("a frame for link %d, which does not exist", lab.link)
	}
	l := h.links[lab.link]
	l.mu.Lock() // a stage of a checkpoint makes its inboxes while transports are open
	q := l.queues[lab.consumer]
	l.mu.Unlock()
	switch {
	case lab.kind == kindData && q != nil:
		q.push(item{frame: payload, rank: from, producer: lab.n, odd: lab.odd})
		l.received.Add(1) // only now: the stream may end as soon as it is counted
		return nil
	case lab.kind == kindAsk && q != nil:
		q.push(item{ask: true, rank: from, producer: lab.n})
	case lab.kind == kindCredit && lab.consumer < len(l.used):
		l.update(func() { l.used[lab.consumer] -= int32(lab.n) })
	case lab.kind == kindGrant:
		l.update(func() { l.granted[lab.n] = true })
	default:
		return fmt.Errorf("a frame of stream %q for instance %d, which is not here", l.Stream, lab.consumer)
	}
	h.Pool.Put(payload)
	return nil
}

// Tally is this rank's vote on each link, then on each loop.
func (h *Hub) Tally() []control.Tally {
	tallies := make([]control.Tally, 0, len(h.links)+len(h.loops))
	for _, l := range h.links {
		tallies = append(tallies, l.tally())
	}
	for _, loop := range h.loops {
		tallies = append(tallies, loop.tally())
	}
	return tallies
}

func (l *link) tally() control.Tally {
	if l.ended || l.Feedback {
		return control.Settled
	}
	// In this order, as the halt rule needs.
	t := control.Tally{Producing: l.producing.Load(), Listening: l.listening.Load(), Sent: l.sent.Load(), Received: l.received.Load()}
	if l.unwanted.Load() {
		t.Listening = control.Settled.Listening
	}
	return t
}

// Apply ends the links and supersteps that a round has found to be ended.
func (h *Hub) Apply(v control.Verdict) {
	for i, l := range h.links {
		if v.Stream(i)&control.Unwanted != 0 {
			l.unwanted.Store(true)
			h.stirInboxes()
		}
		if v.Stream(i)&control.Ended != 0 {
			l.ended = true
			for _, q := range l.queues {
				q.end()
			}
		}
	}
	for i, loop := range h.loops {
		if s := v.Stream(len(h.links) + i); s&control.Ended != 0 {
			loop.advance(Outcome{Over: s&control.Unwanted != 0, Save: s&control.Saving != 0})
		}
	}
}

// Bytes is what this rank has sent on a link, by transport.
func (h *Hub) Bytes(link int) map[string]int64 {
	l, bytes := h.links[link], map[string]int64{}
	for p := range l.bytes {
		if n := l.bytes[p].Load(); n > 0 {
			bytes[l.transport(path(p))] += n
		}
	}
	return bytes
}
