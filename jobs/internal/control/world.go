// Package control holds the ranks of a job together. It runs the rounds in
// which they vote to halt, carries their requests to rank 0, and turns a
// failure anywhere into one message and an end everywhere.
package control

import (
	"errors"
	"slices"
	"sync"
)

// A World is the ranks of one job. All ranks call its collectives (AllGather,
// Reduce, Broadcast and Close) in the same order, from one goroutine at a time.
type World interface {
	Rank() int
	Size() int
	// AllGather gives every rank the bytes of all, by rank.
	AllGather(mine []byte) ([][]byte, error)
	// Reduce returns the sum of all ranks' vectors on rank 0, and nil elsewhere.
	Reduce(v []int64) ([]int64, error)
	// Broadcast copies buf from rank 0 into the others', of the same length.
	Broadcast(buf []byte) error
	// Send copies a small message for Receive on a rank. It never blocks.
	Send(to int, msg []byte) error
	// Receive waits for a message, and fails once the world is closed.
	Receive() (from int, msg []byte, err error)
	// Abort ends all ranks at once, even in the middle of a collective.
	Abort(status int)
	Close() error
}

var errClosed = errors.New("the world is closed")

// NewWorlds returns the n ranks of a world that lives in this process. A job
// with no launcher runs on a world of one.
func NewWorlds(n int) []World {
	shared := &process{ranks: make([]*localWorld, n)}
	shared.changed.L = &shared.mu
	worlds := make([]World, n)
	for i := range worlds {
		shared.ranks[i] = &localWorld{process: shared, rank: i}
		worlds[i] = shared.ranks[i]
	}
	return worlds
}

type process struct {
	mu      sync.Mutex
	changed sync.Cond
	ranks   []*localWorld
	meeting *meeting // the collective that is filling up
}

type meeting struct {
	values  []any
	arrived int
}

type message struct {
	from int
	data []byte
}

type localWorld struct {
	*process
	rank   int
	inbox  []message
	closed bool
}

func (w *localWorld) Rank() int { return w.rank }
func (w *localWorld) Size() int { return len(w.ranks) }

// meet waits until every rank has brought a value, and returns them all.
func (w *localWorld) meet(mine any) ([]any, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.meeting == nil {
		w.meeting = &meeting{values: make([]any, len(w.ranks))}
	}
	m := w.meeting
	m.values[w.rank] = mine
	if m.arrived++; m.arrived == len(w.ranks) {
		w.meeting = nil
		w.changed.Broadcast()
	}
	for m.arrived < len(w.ranks) {
		if w.closed {
			return nil, errClosed
		}
		w.changed.Wait()
	}
	return m.values, nil
}

func (w *localWorld) AllGather(mine []byte) ([][]byte, error) {
	values, err := w.meet(slices.Clone(mine))
	all := make([][]byte, len(values))
	for i, v := range values {
		all[i] = slices.Clone(v.([]byte))
	}
	return all, err
}

func (w *localWorld) Reduce(v []int64) ([]int64, error) {
	values, err := w.meet(slices.Clone(v))
	if err != nil || w.rank != 0 {
		return nil, err
	}
	sum := make([]int64, len(v))
	for _, vector := range values {
		for i, n := range vector.([]int64) {
			sum[i] += n
		}
	}
	return sum, nil
}

func (w *localWorld) Broadcast(buf []byte) error {
	values, err := w.meet(slices.Clone(buf))
	if err == nil {
		copy(buf, values[0].([]byte))
	}
	return err
}

func (w *localWorld) Send(to int, msg []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ranks[to].inbox = append(w.ranks[to].inbox, message{w.rank, slices.Clone(msg)})
	w.changed.Broadcast()
	return nil
}

func (w *localWorld) Receive() (int, []byte, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.inbox) == 0 {
		if w.closed {
			return 0, nil, errClosed
		}
		w.changed.Wait()
	}
	m := w.inbox[0]
	w.inbox = w.inbox[1:]
	return m.from, m.data, nil
}

func (w *localWorld) Abort(int) {
	for _, rank := range w.ranks {
		_ = rank.Close() // cannot fail
	}
}

func (w *localWorld) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.changed.Broadcast()
	return nil
}
