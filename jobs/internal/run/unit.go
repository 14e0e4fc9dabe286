package run

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/exchange"
	"github.com/watershed-hpc/watershed/streams"
)

// An Inbox is where a unit gets its input; see [exchange.Inbox].
type Inbox interface {
	Next(ctx context.Context) (exchange.Arrival, error)
	Pause(input int, paused bool)
	Decline(input int)
}

// An Outlet is where a unit puts the records of one link; see [exchange.Outlet].
type Outlet interface {
	Write(b *streams.Batch) error
	Flush() error
	Wanted() bool
	Close() error
}

// A Unit is one instance of a chain, with all that it needs from outside.
type Unit struct {
	Chain *Chain
	Inbox Inbox
	// Outlet opens the unit's end of a link.
	Outlet func(ctx context.Context, link int) Outlet
	// Stream names the stream of a link.
	Stream func(link int) string
	// Context returns what a node is told of the job, which the unit completes.
	Context func(ctx context.Context, n *Node) *filters.Context
	// Agree hands in a node's value, and returns a wait for all instances' values.
	Agree func(n *Node, mine []byte) func(context.Context) ([][]byte, error)
	// Hold makes a place for input that must wait.
	Hold func(memory int64) *exchange.Hold
	// Linger is how long a record may wait in a buffer that is not full.
	Linger time.Duration
	// Loop is set if the chain is in one.
	Loop *Loop
	// Clock is charged with the unit's time.
	Clock *Clock
	// Counted, if set, is told at the end how many records each node took and gave.
	Counted func(n *Node, in, out int64)
	// Fail takes the unit's first error as soon as it happens, with the node or
	// stream that it came from.
	Fail func(label string, err error)
}

type unit struct {
	*Unit
	ctx    context.Context
	cancel context.CancelFunc
	once   sync.Once

	// mu is held while nodes run, apart from a source, which may wait for long.
	mu      sync.Mutex
	nodes   []*node
	outlets []edge
	loop    *loop
	dirty   bool        // something has been emitted since the last flush
	linger  *time.Timer // runs while dirty
	wake    chan struct{}
	aside   sync.WaitGroup // see haltAside
}

// Run runs the unit to its end. Its error says only that it did not get there:
// the cause has gone to Fail, unless ctx was done.
func (spec *Unit) Run(ctx context.Context) error {
	u := &unit{Unit: spec, wake: make(chan struct{}, 1), linger: time.NewTimer(time.Hour)}
	u.linger.Stop()
	u.ctx, u.cancel = context.WithCancel(ctx)
	defer u.cancel()
	u.Clock.set(&u.Clock.starved)
	defer u.Clock.set(nil)
	defer u.closeNodes()
	defer u.aside.Wait()
	if u.Loop != nil {
		u.loop = newLoop(u)
	}
	byID, err := u.start()
	if err != nil {
		return err
	}

	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		u.tend(stop)
	}()
	defer func() {
		close(stop)
		<-stopped
	}()
	c := u.newConsumer(byID)
	defer c.close()
	switch {
	case len(u.Chain.Inputs) == 0:
		err = u.produce(u.nodes[0])
	case u.loop != nil:
		err = u.loop.run(c)
	default:
		err = c.consume()
	}
	if err != nil {
		return err
	}
	u.aside.Wait()
	return u.routeRanges(false)
}

// routeRanges sends what range links have stored. Links are numbered in the
// order of their consumers, and the boundaries of one can depend only on
// earlier ones, so in that order no two units wait for each other.
func (u *unit) routeRanges(inLoop bool) error {
	return u.locked(func() error {
		for _, e := range u.outlets {
			if ranger, ok := e.outlet.(*exchange.Ranger); ok && (e.Role != Plain) == inLoop {
				if err := u.callLink(e.Link, func() error { return ranger.Route(u.Clock.waitsAs(u.ctx, &u.Clock.starved)) }); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (u *unit) fail(label string, err error) {
	u.once.Do(func() {
		if u.ctx.Err() == nil { // otherwise err is only an echo of the real cause
			u.Fail(label, err)
		}
		u.cancel()
	})
}

func (u *unit) callLink(link int, fn func() error) error {
	defer u.Clock.enter(u.Clock.enter(&u.Clock.link(link).busy))
	return u.call(u.Stream(link), fn)
}

// start starts the nodes, consumers first, so that any may emit from its Start.
func (u *unit) start() (map[int]*node, error) {
	byID := map[int]*node{}
	for _, spec := range u.Chain.Nodes {
		n := &node{Node: spec, unit: u, spent: u.Clock.nodes[spec], open: make([]int, len(spec.In)), edges: make([][]edge, len(spec.Out))}
		u.nodes, byID[n.ID] = append(u.nodes, n), n
	}
	for _, in := range u.Chain.Inputs {
		byID[in.To.ID].open[in.Port]++
	}
	for _, n := range u.nodes {
		if err := u.connect(n, byID); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(u.outlets, func(a, b edge) int { return a.Link - b.Link })
	for _, n := range slices.Backward(u.nodes) {
		n.context = u.newContext(n)
		if err := n.start(); err != nil {
			return nil, err
		}
	}
	return byID, nil
}

func (u *unit) connect(n *node, byID map[int]*node) error {
	for port, specs := range n.Out {
		for _, spec := range specs {
			e := edge{Edge: spec}
			if spec.To != nil {
				e.node = byID[spec.To.ID]
				e.node.open[spec.Port]++
			} else {
				ctx := u.Clock.waitsAs(u.ctx, &u.Clock.link(spec.Link).blocked)
				// This starts the policy, which may be a user's.
				if err := u.callLink(spec.Link, func() error { e.outlet = u.Outlet(ctx, spec.Link); return nil }); err != nil {
					return err
				}
				u.outlets = append(u.outlets, e)
			}
			n.edges[port] = append(n.edges[port], e)
		}
	}
	return nil
}

func (u *unit) newContext(n *node) *filters.Context {
	c := u.Context(u.ctx, n.Node)
	c.Name, c.Node, c.In, c.Early, c.PerFile, c.Memory = n.Name, n.ID, n.In, n.Early, n.PerFile, n.Memory
	for port := range n.Out {
		sink := func(b *streams.Batch) error { return n.emit(port, b) }
		if len(n.In) == 0 {
			sink = func(b *streams.Batch) error {
				if n.halted { // Finish already runs under the lock
					return n.emit(port, b)
				}
				return u.locked(func() error { return n.emit(port, b) })
			}
		}
		n.writers = append(n.writers, streams.NewWriter(c.MaxRecord, sink))
	}
	c.Out = n.writers
	c.Wake = func() {
		n.woken.Store(true)
		select {
		case u.wake <- struct{}{}:
		default:
		}
	}
	c.Agree = func(mine []byte) ([][]byte, error) {
		if n.Decoder { // streams end in another order at each instance, so the waits could cross
			return nil, errors.New("a filter that calls Agree cannot be a decoder: make it a filter of its own")
		}
		await := u.Agree(n.Node, mine)
		if n.inputOpen() {
			// It halted early. To wait would stop its input from draining, and so
			// keep the other instances from ever finishing.
			if len(mine) == 0 {
				return nil, nil
			}
			return [][]byte{mine}, nil
		}
		defer u.Clock.enter(u.Clock.enter(&u.Clock.starved))
		if n.stepAside != nil {
			n.stepAside()
			defer u.mu.Lock()
		}
		return await(u.ctx)
	}
	u.loop.complete(c, n)
	return c
}

func (u *unit) closeNodes() {
	u.linger.Stop()
	for _, e := range u.outlets {
		if ranger, ok := e.outlet.(*exchange.Ranger); ok {
			ranger.Abandon()
		}
	}
	for _, n := range u.nodes {
		_ = n.close() // anything still open means that the job has already failed
		if u.Counted != nil {
			u.Counted(n.Node, n.in, n.out)
		}
	}
}

// locked runs nodes, which may leave records in buffers.
func (u *unit) locked(fn func() error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.dirty {
		u.dirty = true
		u.linger.Reset(u.Linger)
	}
	if err := u.ctx.Err(); err != nil {
		return err
	}
	return fn()
}

func (u *unit) produce(source *node) error {
	u.Clock.set(&source.spent.busy)
	if source.hooks.Produce != nil {
		_ = u.call(source.Label, source.hooks.Produce) // a failure shows in the context
	}
	return u.locked(source.halt)
}

// tend does what cannot wait for the next batch, which may be long in coming:
// it calls the filters that asked to be woken, and sends records that linger.
// Its errors have failed the unit by the time that they get here.
func (u *unit) tend(stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-u.wake:
			_ = u.locked(u.flushWoken)
		case <-u.linger.C:
			_ = u.locked(u.flushBuffers)
		}
	}
}

func (u *unit) flushWoken() error {
	for _, n := range u.nodes {
		if len(n.In) > 0 && n.woken.Swap(false) {
			if err := n.hook(n.hooks.Flush); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *unit) flushBuffers() error {
	u.dirty = false
	for _, n := range u.nodes {
		if len(n.In) == 0 { // a source's writers are its own, outside the lock
			continue
		}
		if n.context.Continuous {
			if err := n.hook(n.hooks.Flush); err != nil {
				return err
			}
		}
		if err := n.hook(n.flushWriters); err != nil {
			return err
		}
	}
	for _, e := range u.outlets {
		if err := u.callLink(e.Link, e.outlet.Flush); err != nil {
			return err
		}
	}
	return nil
}
