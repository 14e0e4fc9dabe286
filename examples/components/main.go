// Components labels each node of a graph with the first name, in byte order, in
// its connected component. Only labels that changed go round, so the loop ends
// by the halt vote.
//
//	go run ./examples/components examples/components/job.toml
package main

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs"
	"github.com/watershed-hpc/watershed/streams"
)

// The ports, by number.
const (
	inOffers             = 1
	outOffers, outLabels = 0, 1
)

func main() {
	filters.Register("both-ways", "Emits each edge in both directions.", struct{}{}, func(struct{}) (filters.Spec, error) {
		return filters.Map(func(r streams.Record, out *streams.Writer) error {
			if len(r.Key) == 0 || len(r.Value) == 0 || bytes.ContainsRune(r.Value, '\t') {
				return fmt.Errorf("want two nodes with a tab between them, not %.80q", r.AppendLine(nil))
			}
			return errors.Join(out.Emit(r.Key, r.Value), out.Emit(r.Value, r.Key))
		}), nil
	})
	filters.Register("components", "Labels the nodes of each connected component alike.", struct{}{}, func(struct{}) (filters.Spec, error) {
		return filters.Spec{
			In:       []filters.Port{{Name: "edges", Policy: "labeled"}, {Name: "offers", Policy: "labeled"}},
			Out:      []string{"offers", "labels"},
			Iterates: true, Saves: true, Holds: true,
			Start: func(c *filters.Context) (filters.Filter, error) {
				g := &graph{c: c, nodes: map[string]*node{}}
				return filters.Filter{Process: g.process, Superstep: g.superstep, Save: g.save, Restore: g.restore, Finish: g.finish}, nil
			},
		}, nil
	})
	jobs.Main()
}

type node struct {
	label      []byte
	neighbours [][]byte
}

// A graph is one instance's share of the nodes.
type graph struct {
	c       *filters.Context
	nodes   map[string]*node
	changed []*node // in this superstep
}

func (g *graph) process(port int, b *streams.Batch) error {
	for _, r := range b.All() {
		n := g.nodes[string(r.Key)]
		if n == nil {
			n = &node{label: bytes.Clone(r.Key)}
			g.nodes[string(r.Key)], g.changed = n, append(g.changed, n)
		}
		if port != inOffers {
			n.neighbours = append(n.neighbours, bytes.Clone(r.Value))
		} else if bytes.Compare(r.Value, n.label) < 0 {
			n.label, g.changed = bytes.Clone(r.Value), append(g.changed, n)
		}
	}
	return nil
}

// superstep always votes to halt: the loop goes on for as long as anything is fed back.
func (g *graph) superstep(int) (halt bool, err error) {
	for _, n := range g.changed {
		for _, neighbour := range n.neighbours {
			if err := g.c.Out[outOffers].Emit(neighbour, n.label); err != nil {
				return false, err
			}
		}
	}
	g.changed = g.changed[:0]
	return true, nil
}

func (g *graph) finish() error {
	for name, n := range g.nodes {
		if err := g.c.Out[outLabels].Emit([]byte(name), n.label); err != nil {
			return err
		}
	}
	return nil
}

// save gives each node's label, and then its neighbours.
func (g *graph) save(state *streams.Writer) (err error) {
	for name, n := range g.nodes {
		key := []byte(name)
		err = state.Emit(key, n.label) // a Writer's error sticks
		for _, neighbour := range n.neighbours {
			err = state.Emit(key, neighbour)
		}
	}
	return err
}

func (g *graph) restore(state *streams.Batch) error {
	for _, r := range state.All() {
		if n := g.nodes[string(r.Key)]; n != nil {
			n.neighbours = append(n.neighbours, bytes.Clone(r.Value))
		} else {
			g.nodes[string(r.Key)] = &node{label: bytes.Clone(r.Value)}
		}
	}
	return nil
}
