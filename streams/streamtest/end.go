package streamtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/streams"
)

const (
	maxFrame = 5 << 20
	patience = 60 * time.Second // for what should take no time, on a loaded machine
)

// An End is one rank's open transport, with what has arrived there.
type End struct {
	streams.Sender
	peers  streams.Peers
	inside []atomic.Bool // by peer: Deliver is running
	closed atomic.Bool

	mu      sync.Mutex
	queue   []arrival
	err     error
	changed chan struct{}
}

// Connect opens a transport on one goroutine for each entry of hosts, for tests
// that go beyond the suite. adjust, if not nil, may change what a rank is told.
// It returns the errors of all ranks. The ends are closed with the test.
func Connect(t testing.TB, transport streams.Transport, hosts []string, adjust func(*streams.Peers)) ([]*End, error) {
	ends := make([]*End, len(hosts))
	err := together(hosts, func(peers streams.Peers) (err error) {
		rank := peers.Rank
		peers.MaxFrame, peers.Buffers = maxFrame, heap{}
		if adjust != nil {
			adjust(&peers)
		}
		if ends[rank], err = open(t, transport, peers); err == nil {
			t.Cleanup(func() { _ = ends[rank].Close() })
		}
		return err
	})
	return ends, err
}

func open(t testing.TB, transport streams.Transport, peers streams.Peers) (*End, error) {
	e := &End{peers: peers, inside: make([]atomic.Bool, len(peers.Hosts)), changed: make(chan struct{}, 1)}
	var opened atomic.Bool
	defer opened.Store(true)
	peers.AllGather = func(mine []byte) ([][]byte, error) {
		if opened.Load() {
			err := errors.New("the transport called AllGather after Open")
			e.fail(err)
			return nil, err
		}
		return e.peers.AllGather(mine)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel() // it covers only the call
	var err error
	if e.Sender, err = transport.Open(ctx, peers, deliverer{e}); err != nil {
		return nil, err
	}
	return e, nil
}

// Receive waits for the next frame. Once none is left, it returns the error
// that the transport reported, if any. It gives up after a minute.
func (e *End) Receive() (from int, frame []byte, err error) {
	deadline := time.After(patience)
	for {
		if a, err := e.take(); a.frame != nil || err != nil {
			return a.from, a.frame, err
		}
		select {
		case <-e.changed:
		case <-deadline:
			return 0, nil, fmt.Errorf("no frame arrived within %v", patience)
		}
	}
}

func (e *End) take() (arrival, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.queue) == 0 {
		return arrival{}, e.err
	}
	a := e.queue[0]
	e.queue[0], e.queue = arrival{}, e.queue[1:]
	return a, nil
}

// Err returns the first failure that the transport has reported, or the first
// way in which it has misused its deliverer.
func (e *End) Err() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}

// Close closes the transport, if it is still open.
func (e *End) Close() error {
	if e.closed.Load() {
		return nil
	}
	defer e.closed.Store(true)
	return e.Sender.Close()
}

func (e *End) update(change func()) {
	e.mu.Lock()
	change()
	e.mu.Unlock()
	select {
	case e.changed <- struct{}{}:
	default:
	}
}

func (e *End) fail(err error) {
	e.update(func() {
		if e.err == nil {
			e.err = err
		}
	})
}

// deliverer keeps the transport's side of an End out of its exported methods.
type deliverer struct{ *End }

func (d deliverer) Fail(err error) { d.fail(err) }

func (d deliverer) Deliver(from int, frame []byte) {
	if from < 0 || from >= len(d.inside) || len(frame) == 0 {
		d.fail(fmt.Errorf("the transport delivered %d bytes from rank %d", len(frame), from))
		return
	}
	if d.inside[from].Swap(true) {
		d.fail(fmt.Errorf("the transport delivered two frames from rank %d at once", from))
	}
	defer d.inside[from].Store(false)
	if len(frame) == 1 {
		runtime.Gosched() // gives a second call the chance to overlap
	}
	if d.closed.Load() {
		d.fail(errors.New("the transport delivered a frame after Close"))
	}
	d.update(func() { d.queue = append(d.queue, arrival{from, frame}) })
}

// together runs one goroutine for each rank, and joins their errors.
func together(hosts []string, rank func(streams.Peers) error) error {
	g := &gatherer{size: len(hosts)}
	g.changed.L = &g.mu
	errs := make([]error, len(hosts))
	var ranks sync.WaitGroup
	for i := range hosts {
		ranks.Go(func() {
			defer g.leave()
			errs[i] = rank(streams.Peers{Rank: i, Hosts: hosts, AllGather: func(mine []byte) ([][]byte, error) {
				return g.gather(i, mine)
			}})
		})
	}
	ranks.Wait()
	return errors.Join(errs...)
}

// A gatherer is an all-gather among goroutines, which fails once one has left.
type gatherer struct {
	size    int
	mu      sync.Mutex
	changed sync.Cond
	round   *round
	left    bool
}

type round struct {
	all     [][]byte
	arrived int
}

func (g *gatherer) gather(rank int, mine []byte) ([][]byte, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.round == nil || g.round.arrived == g.size {
		g.round = &round{all: make([][]byte, g.size)}
	}
	r := g.round
	r.all[rank] = bytes.Clone(mine)
	r.arrived++
	g.changed.Broadcast()
	for r.arrived < g.size {
		if g.left {
			r.arrived--
			return nil, errors.New("another rank failed")
		}
		g.changed.Wait()
	}
	return slices.Clone(r.all), nil
}

func (g *gatherer) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.left = true
	g.changed.Broadcast()
}
