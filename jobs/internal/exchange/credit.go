package exchange

import (
	"context"

	"github.com/watershed-hpc/watershed/streams"
)

// anyPart stands for whichever consumer has the most room.
const anyPart = -1

// A sender sends the frames of one producer, as credit allows.
type sender struct {
	ctx      context.Context
	hub      *Hub
	link     *link
	producer int
}

// spread sends a frame to the consumers that its part stands for.
func (s *sender) spread(part int, frame []byte) error {
	switch consumers := len(s.link.Consumers); s.link.Policy.Spread {
	case streams.Local:
		part = s.producer
	case streams.OnDemand:
		part = anyPart
	case streams.Broadcast:
		part = s.producer % consumers
		for i := 1; i < consumers; i++ {
			if err := s.send((part+i)%consumers, s.hub.Pool.clone(frame)); err != nil {
				return err
			}
		}
	}
	return s.send(part, frame)
}

// send takes over an encoded frame, and waits until its consumer has room.
func (s *sender) send(part int, frame []byte) error {
	defer startWait(s.ctx)(false)
	h, l := s.hub, s.link
	cost := int32(l.cost(len(frame)))
	consumer := part
	err := s.await(func() bool {
		if part == anyPart {
			consumer = l.freest()
		}
		if int(l.used[consumer]+cost) > l.window() {
			return false
		}
		l.used[consumer] += cost
		return true
	})
	if err != nil {
		return err
	}
	rank := l.Consumers[consumer]
	if l.oversized(len(frame)) {
		if err := s.askLeave(rank, consumer); err != nil {
			return err
		}
	}
	l.sent.Add(1)
	l.bytes[h.pathTo(rank)].Add(int64(len(frame)))
	h.sentTo[rank].Add(int64(len(frame)))
	return h.post(l, rank, frame, label{kind: kindData, consumer: consumer, n: s.producer, odd: l.odd.Load()})
}

func (s *sender) askLeave(rank, consumer int) error {
	l := s.link
	if err := s.hub.post(l, rank, nil, label{kind: kindAsk, consumer: consumer, n: s.producer}); err != nil {
		return err
	}
	return s.await(func() bool {
		defer delete(l.granted, s.producer)
		return l.granted[s.producer]
	})
}

// await waits until try, which runs under the link's lock, succeeds.
func (s *sender) await(try func() bool) error {
	l := s.link
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		if err := s.ctx.Err(); err != nil || try() {
			return err
		}
		l.changed.Wait()
	}
}

// freest is the consumer that holds the least of this rank's frames.
func (l *link) freest() int {
	best := l.next
	for i := 1; i < len(l.used) && l.used[best] > 0; i++ {
		if c := (l.next + i) % len(l.used); l.used[c] < l.used[best] {
			best = c
		}
	}
	l.next = (best + 1) % len(l.used)
	return best
}

// vote says that this producer will send no more.
func (s *sender) vote() {
	if s.link.producing.Add(-1) == 0 {
		s.hub.Nudge()
	}
}

// repay notes that a consumer has finished with a frame, and gives credit back.
// Saving up half a window halves the number of messages.
func (q *queue) repay(it item) error {
	l := q.link
	owed := q.owed[it.rank] + l.cost(len(it.frame))
	if owed < l.window()/2 {
		q.owed[it.rank] = owed
		return nil
	}
	delete(q.owed, it.rank)
	if err := q.inbox.hub.post(l, it.rank, nil, label{kind: kindCredit, consumer: q.consumer, n: owed}); err != nil {
		return err
	}
	if !l.oversized(len(it.frame)) {
		return nil
	}
	q.asking = q.asking[1:]
	return q.grantFirst()
}

// admit lets oversized frames in, one at a time, in the order of asking.
func (q *queue) admit(ask item) error {
	if q.asking = append(q.asking, ask); len(q.asking) > 1 {
		return nil
	}
	return q.grantFirst()
}

func (q *queue) grantFirst() error {
	if len(q.asking) == 0 {
		return nil
	}
	first := q.asking[0]
	return q.inbox.hub.post(q.link, first.rank, nil, label{kind: kindGrant, consumer: q.consumer, n: first.producer})
}
