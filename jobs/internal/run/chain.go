// Package run is the third layer of a job: the goroutines and buffers on one
// rank. The only thing that it runs is a unit: a fresh instance of a chain,
// with its share of the input. It knows nothing of topology.
package run

import (
	"sync/atomic"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

// A Chain is nodes that are joined by direct calls.
type Chain struct {
	Nodes  []*Node // each before those that it feeds
	Inputs []Input // none if the first node is a source

	Limit int // the most supersteps, or 0
}

// A Node is a filter, an encoder, a decoder, a read or a write.
type Node struct {
	ID    int    // within the job
	Name  string // of its filter or stream
	Label string // what messages call it, such as `filter "add"`
	Start func(*filters.Context) (filters.Filter, error)

	In  []streams.Spread
	Out [][]Edge // by port

	Early, PerFile bool
	Decoder        bool
	InLoop         bool // its input ends once in each superstep
	Iterates       bool // and it lives on, rather than start anew
	Memory         int64

	RecordsIn, RecordsOut atomic.Int64 // summed over the units on this rank
}

// An Edge leads from an output port to a port in the same chain, or to a link.
type Edge struct {
	To    *Node // nil for a link
	Port  int
	Link  int
	Role  Role
	Meter *Meter // set on the one edge at which a stream is counted
}

// A Role is what an edge or an input is to a loop.
type Role int

// The roles.
const (
	Plain    Role = iota // it ends once
	Forward              // within a loop: it ends in every superstep
	Feedback             // the same, but its records are for the next superstep
	Static               // it enters a loop, and is passed on again in every superstep
)

// A Meter counts what a stream carried on this rank.
type Meter struct {
	Records atomic.Int64
	Bytes   atomic.Int64 // only if it is fused: a link counts its own frames
}

// An Input leads from a link to a port.
type Input struct {
	Link int
	To   *Node
	Port int
	Role Role

	// After lists the inputs that must have ended before this one is passed on.
	After []int
	// Lazy says that its producers can simply be left to wait until then.
	// Otherwise what comes early is held.
	Lazy bool
	// Ordered holds all of it, and passes it on producer by producer.
	Ordered bool
	Memory  int64 // for what is held
	// OneAtATime says that a record must be done with before the next is taken.
	OneAtATime bool
}
