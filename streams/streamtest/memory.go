// Package streamtest checks that a transport or a codec keeps its contract,
// and connects ranks that are goroutines of one process.
package streamtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"github.com/watershed-hpc/watershed/streams"
)

// Memory returns a new transport for ranks that are goroutines of one process.
// Like a real one it copies each frame and delivers it from another goroutine.
// Its Send refuses whatever the contract does not allow.
func Memory() streams.Transport {
	var opening sync.Map // of *memory, by a name that AllGather can carry
	return streams.Transport{Open: func(_ context.Context, peers streams.Peers, to streams.Deliverer) (streams.Sender, error) {
		m := &memory{peers: peers, inbox: make(chan arrival, 16), closed: make(chan struct{})}
		name := rand.Text()
		opening.Store(name, m)
		names, err := peers.AllGather([]byte(name))
		if err != nil {
			return nil, err
		}
		for rank, name := range names {
			peer, ok := opening.Load(string(name))
			if !ok {
				return nil, fmt.Errorf("memory: rank %d did not open the same Memory() as rank %d", rank, peers.Rank)
			}
			m.all = append(m.all, peer.(*memory))
		}
		m.running.Go(func() { m.deliver(to) })
		return m, nil
	}}
}

type arrival struct {
	from  int
	frame []byte
}

type memory struct {
	peers   streams.Peers
	all     []*memory
	inbox   chan arrival
	closed  chan struct{}
	once    sync.Once
	running sync.WaitGroup
}

func (m *memory) deliver(to streams.Deliverer) {
	for {
		select {
		case a := <-m.inbox:
			to.Deliver(a.from, a.frame)
		case <-m.closed:
			return
		}
	}
}

func (m *memory) Send(rank int, frame []byte) error {
	defer m.peers.Buffers.Put(frame)
	if rank < 0 || rank >= len(m.all) || rank == m.peers.Rank {
		return fmt.Errorf("memory: rank %d cannot send to rank %d", m.peers.Rank, rank)
	}
	if len(frame) == 0 || len(frame) > m.peers.MaxFrame {
		return fmt.Errorf("memory: a frame has %d bytes, not 1 to %d", len(frame), m.peers.MaxFrame)
	}
	peer := m.all[rank]
	copied := peer.peers.Buffers.Get(len(frame))
	copy(copied, frame)
	select {
	case peer.inbox <- arrival{m.peers.Rank, copied}:
		return nil
	case <-peer.closed:
		peer.peers.Buffers.Put(copied)
		return nil
	case <-m.closed:
		peer.peers.Buffers.Put(copied)
		return errors.New("memory: the transport is closed")
	}
}

func (m *memory) Close() error {
	m.once.Do(func() { close(m.closed) })
	m.running.Wait()
	return nil
}
