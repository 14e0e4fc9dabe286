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
}

// A link is the state of a Link on this rank.
type link struct {
	Link
	id     int
	queues map[int]*queue // of the consumers on this rank; fixed before the run

	producing, listening atomic.Int64
	sent, received       atomic.Int64
	unwanted             atomic.Bool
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
	h := &Hub{Config: c, Senders: map[string]streams.Sender{}}
	for id, spec := range links {
		l := &link{Link: spec, id: id, queues: map[int]*queue{}, granted: map[int]bool{}}
		l.changed.L = &l.mu
		for _, rank := range l.Producers {
			if rank == c.Rank {
				l.producing.Add(1)
			}
		}
		if l.producing.Load() > 0 {
			l.used = make([]int32, len(l.Consumers))
		}
		h.links = append(h.links, l)
	}
	return h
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
	switch q := l.queues[lab.consumer]; {
	case lab.kind == kindData && q != nil:
		q.push(item{frame: payload, rank: from, producer: lab.n})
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

// Tally is this rank's vote on each link.
func (h *Hub) Tally() []control.Tally {
	tallies := make([]control.Tally, len(h.links))
	for i, l := range h.links {
		// In this order, as the halt rule needs.
		tallies[i] = control.Tally{Producing: l.producing.Load(), Listening: l.listening.Load(), Sent: l.sent.Load(), Received: l.received.Load()}
	}
	return tallies
}

// Apply ends the links that a round has found to be ended or unwanted.
func (h *Hub) Apply(v control.Verdict) {
	for i, l := range h.links {
		if v.Stream(i)&control.Unwanted != 0 {
			l.unwanted.Store(true)
		}
		if v.Stream(i)&control.Ended != 0 {
			for _, q := range l.queues {
				q.end()
			}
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
