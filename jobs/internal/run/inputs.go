package run

import (
	"github.com/watershed-hpc/watershed/jobs/internal/exchange"
	"github.com/watershed-hpc/watershed/streams"
)

// An input is the state of an Input in one unit.
type input struct {
	Input
	node    *node
	hold    *exchange.Hold
	open    bool // its frames are passed on as they come
	arrived bool // its link has ended
	ended   bool // and all of it has been passed on
}

// A consumer feeds a unit from its inbox, in the order that its ports ask for.
type consumer struct {
	*unit
	inputs []*input
	batch  streams.Batch
}

func (u *unit) newConsumer(byID map[int]*node) *consumer {
	c := &consumer{unit: u}
	for _, spec := range u.Chain.Inputs {
		// Nothing has been fed back before the first superstep.
		c.inputs = append(c.inputs, &input{Input: spec, node: byID[spec.To.ID], hold: u.Hold(spec.Memory), arrived: spec.Role == Feedback})
	}
	return c
}

func (c *consumer) close() {
	for _, in := range c.inputs {
		in.hold.Close()
	}
}

// consume passes on all input, or in a loop all of one superstep.
func (c *consumer) consume() error {
	u, left := c.unit, 0
	for i, in := range c.inputs {
		if !in.arrived {
			left++
			u.Inbox.Pause(i, in.Lazy)
		}
	}
	if err := u.locked(c.advance); err != nil {
		return err
	}
	for left > 0 {
		var a exchange.Arrival
		// This undoes the codecs, which may be a user's.
		err := u.call(u.nodes[0].Label, func() (err error) {
			a, err = u.Inbox.Next(u.ctx)
			return err
		})
		if err == nil {
			err = u.locked(func() error { return c.take(a) })
		}
		if err != nil {
			return err
		}
		if a.End {
			left--
		}
	}
	return nil
}

func (c *consumer) take(a exchange.Arrival) (err error) {
	switch in := c.inputs[a.Input]; {
	case a.End:
		in.arrived = true
	case in.open:
		err = c.pass(in, a.Frame)
	default:
		part := 0
		if in.Ordered {
			part = a.Producer
		}
		err = c.callLink(in.Link, func() error { return in.hold.Add(part, a.Frame) })
	}
	if err != nil {
		return err
	}
	return c.advance()
}

func (c *consumer) pass(in *input, frame []byte) error {
	if in.node.halted {
		return nil
	}
	if err := c.batch.SetFrame(frame); err != nil {
		return c.callLink(in.Link, func() error { return err })
	}
	if c.batch.Len() == 0 {
		return nil
	}
	return in.node.process(in.Port, &c.batch)
}

// advance opens and ends every input that can be, until nothing changes.
func (c *consumer) advance() error {
	for changed := true; changed; {
		changed = false
		for i, in := range c.inputs {
			if !in.ended && in.Role == Plain && !c.wanted(in.node) {
				in.hold.Close()
				in.open = true
				c.Inbox.Decline(i)
			}
			if !in.open && c.mayOpen(in) {
				in.open, changed = true, true
				c.Inbox.Pause(i, false)
				if err := c.callLink(in.Link, func() error { return c.release(in) }); err != nil {
					return err
				}
			}
			if in.open && in.arrived && !in.ended {
				in.ended, changed = true, true
				if err := in.node.endInput(in.Port); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// release passes on what was held.
func (c *consumer) release(in *input) error {
	pass := func(frame []byte) error { return c.pass(in, frame) }
	if in.Role == Static {
		return in.hold.Replay(pass)
	}
	return in.hold.Drain(pass)
}

// wanted looks past decoders, which would learn only from their next batch
// that the filter behind them has halted, and may be waiting for none.
func (c *consumer) wanted(n *node) bool {
	if n.halted {
		return false
	}
	if len(n.edges) == 1 && len(n.edges[0]) == 1 && n.edges[0][0].node != nil && !n.InLoop {
		return c.wanted(n.edges[0][0].node)
	}
	return true
}

func (c *consumer) mayOpen(in *input) bool {
	for _, other := range in.After {
		if !c.inputs[other].ended {
			return false
		}
	}
	return in.arrived || !in.Ordered && in.Role != Static
}
