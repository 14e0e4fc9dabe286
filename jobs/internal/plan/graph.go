package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
)

// A Graph is a job, cut into nodes, chains, links and stages. Each has its place
// in its list as its ID. Checkpoints of format 2 store it as JSON, so its fields
// keep their names and meanings.
type Graph struct {
	Nodes  []*Node  // each before those that it feeds, feedback aside
	Chains []*Chain // by their first nodes
	Links  []*Link  // in the order of their consumers
	Loops  []*Loop
	Stages []*Stage // in the order in which they run
	Reads  []int    // nodes, in the order of the job's streams
	Writes []int    // the same
}

// A Kind says what a node does.
type Kind string

// The kinds. A Filter has the name of its filter, and the others that of their stream.
const (
	Filter   Kind = "filter"
	Read     Kind = "read"
	Write    Kind = "write"
	Encoder  Kind = "encoder"
	Decoder  Kind = "decoder"
	Combiner Kind = "combiner" // the consumer's partial form, which the plan has added
	Rekey    Kind = "key_fields"
	Relay    Kind = "relay" // it only passes records on, in a chain of its own
)

// A Node is one step that records go through.
type Node struct {
	ID    int
	Kind  Kind
	Name  string
	Use   string `json:",omitempty"` // the name of an encoder or decoder, or of a combiner's filter
	Step  int    `json:",omitempty"` // which of the stream's encoders or decoders
	Chain int

	In  []streams.Spread // by port
	Out [][]Edge         // by port

	Merges   bool `json:",omitempty"` // a filter that takes the output of its combiners
	Whole    bool `json:",omitempty"` // a read of which every instance reads everything
	Single   bool `json:",omitempty"` // a write whose parts are joined into one file
	PerFile  bool `json:",omitempty"` // it gets whole files in turn
	Holds    bool `json:",omitempty"` // its state grows with its input
	InLoop   bool `json:",omitempty"` // its input ends once in each superstep
	Iterates bool `json:",omitempty"` // and it lives on, rather than start anew

	// Set by Place.
	Memory  int64   `json:",omitempty"`
	Program bool    `json:",omitempty"` // it runs child programs
	Counts  bool    `json:",omitempty"` // a built-in source. A user's own has never counted as read
	Limits  Limits  `json:",omitzero"`
	Threads int     `json:",omitempty"` // if the job names them
	GPUs    [][]int `json:",omitempty"` // of each instance: positions in its rank's
	Layout  Layout  `json:",omitzero"`  // of a read; set by a checkpoint
}

// Limits are how a node may fail.
type Limits struct {
	topology.Limits
	ByRecord, ByUnit bool // what its attempts are, if it makes any
}

// A Layout is how the files of a read lie on its axis, if not as in a new job.
type Layout struct {
	Order []int // positions among its sources
	// Group, if above 0, has a unit end after every so many files at the latest.
	Group int
}

// IsInput says whether what a node gives counts as read.
func (n *Node) IsInput() bool { return n.Kind == Read || n.Counts }

// Label is what messages call the node, such as `filter "add"`.
func (n *Node) Label() string {
	switch n.Kind {
	case Filter:
		return fmt.Sprintf("filter %q", n.Name)
	case Read, Write:
		return fmt.Sprintf("stream %q", n.Name)
	case Combiner:
		return fmt.Sprintf("filter %q (combining on stream %q)", n.Use, n.Name)
	}
	return fmt.Sprintf("%s of stream %q", n.Part(), n.Name)
}

// Part names a node within its stream, such as `encoder "sum"`.
func (n *Node) Part() string {
	if n.Kind == Encoder || n.Kind == Decoder {
		return fmt.Sprintf("%s %q", n.Kind, n.Use)
	}
	return string(n.Kind)
}

// None stands in place of an ID.
const None = -1

// An Edge leads from an output port to an input port.
type Edge struct {
	Link       int // None for a direct call
	Node, Port int
	Role       Role   `json:",omitempty"`
	Counts     string `json:",omitempty"` // the stream whose records are counted here
}

// A Role is what an edge or a link is to a loop.
type Role int

// The roles.
const (
	Plain    Role = iota // it ends once
	Forward              // within a loop: it ends in every superstep
	Feedback             // the same, but its records are for the next superstep
	Static               // it enters a loop, and is passed on again in every superstep
)

// A Site says where the instances of a chain are, whatever the world.
type Site struct {
	Like   string `json:",omitempty"` // as those of this filter; by default one in each slot
	First  bool   `json:",omitempty"` // only the first of those
	Master bool   `json:",omitempty"` // one, on rank 0
}

// A Chain is nodes that are joined by direct calls.
type Chain struct {
	ID      int
	Nodes   []int
	Inputs  []int // links; they end before a source, if the first node is one, begins
	Outputs []int // links
	Site    Site
	Loop    int // or None
	// Fixed says that the work cannot be cut into any other number of units
	// than it has instances.
	Fixed bool `json:",omitempty"`

	// Set by Place.
	Ranks []int `json:",omitempty"` // of each instance that can run at once
	// Axis is the length of the line that its units share out. That is its
	// instances, unless a checkpoint says otherwise: see [Plan.Axes].
	Axis int64 `json:",omitempty"`
}

// A Link is a stream, or a leg of one, that is not fused.
type Link struct {
	ID         int
	Stream     string
	From, To   int // chains
	Node, Port int // where it arrives
	Spread     streams.Spread
	Role       Role `json:",omitempty"`

	Stored     bool `json:",omitempty"` // it rests in the checkpoint between two stages
	Origins    bool `json:",omitempty"` // records keep their origins
	PerFile    bool `json:",omitempty"` // no frame mixes two files
	OneAtATime bool `json:",omitempty"` // a consumer gets one record, when it has finished the last
	// Dealt says that a stored local link is shared out all the same, since its
	// producers only read, and the splits of a read have no order.
	Dealt bool `json:",omitempty"`
	// After lists the consumer's Inputs, by position, that must end before this one is passed on.
	After []int `json:",omitempty"`
	// Pool is the first link into the same port. Range links of one pool share their boundaries.
	Pool int
	// Samples is the range link for whose boundaries the records of this stored
	// link wait, or None.
	Samples int

	// Set by Place.
	Route   Route `json:",omitzero"`
	Ranged  bool  `json:",omitempty"` // its producers need boundaries
	Ordered bool  `json:",omitempty"` // the consumer holds all of it, and passes it on producer by producer
	// Lazy says that while it waits for its After, its producers can be left to
	// wait. Otherwise what comes early is held.
	Lazy        bool  `json:",omitempty"`
	HoldMemory  int64 `json:",omitempty"` // for what one consumer holds
	RangeMemory int64 `json:",omitempty"` // for what one producer keeps until it has boundaries
	// Recognised is set by a checkpoint, and has the records of a one-at-a-time link
	// noted, so that their units can be reused when others come or go.
	Recognised bool `json:",omitempty"`
}

// Keyed says whether the link shares its records out by key.
func (l *Link) Keyed() bool { return keyed(l.Spread) }

func keyed(spread streams.Spread) bool { return spread == streams.ByKey || spread == streams.Ranged }

// A Route is how the frames of a link travel.
type Route struct {
	// Near and Far name the transport to another rank on the same host, and to
	// one on another. Each is empty if no such pair of ranks is joined.
	Near, Far string
	Frame     int // the size at which a frame is sent
	Window    int // how many full frames a rank may have under way to one consumer
	Buffer    int // the most that one producer gathers, over all parts
}

// CrossesRanks says whether any frame needs a transport.
func (r Route) CrossesRanks() bool { return r.Near != "" || r.Far != "" }

// A Loop is the chains that go through supersteps together.
type Loop struct {
	ID         int
	Name       string
	Supersteps int // the most that it runs, or 0
	Chains     []int
	Links      []int // those between them
	// Free says that it has no barriers. All those links then have the role Feedback.
	Free bool `json:",omitempty"`
	// Unsaved names a filter that keeps the loop from being saved, if there is one.
	Unsaved string `json:",omitempty"`
}

// A Stage is chains that run at the same time.
type Stage struct {
	ID     int // that of its last chain
	Chains []int
	Loops  []int
	// Together says that each instance is one unit, and that all run at once.
	// Otherwise the stage has one chain, whose slots take one unit after another.
	Together bool `json:",omitempty"`
	// Saved says that the results of its units go into the journal.
	Saved bool `json:",omitempty"`
	// Revised says that it routes or numbers records as the first release did
	// not, so that units which that saved cannot stand beside new ones.
	Revised bool `json:",omitempty"`
}

// FilterNode finds the node of a filter.
func (g *Graph) FilterNode(name string) *Node { return g.find(Filter, name) }

// WriteNode finds the node that writes a stream.
func (g *Graph) WriteNode(stream string) *Node { return g.find(Write, stream) }

// Combined says whether the plan has added a combiner to a stream.
func (g *Graph) Combined(stream string) bool { return g.find(Combiner, stream) != nil }

func (g *Graph) find(kind Kind, name string) *Node {
	for _, n := range g.Nodes {
		if n.Kind == kind && n.Name == name {
			return n
		}
	}
	return nil
}

// LinksOf lists the links of a stream, in order: none if it is fused.
func (g *Graph) LinksOf(stream string) []*Link {
	return slices.DeleteFunc(slices.Clone(g.Links), func(l *Link) bool { return l.Stream != stream })
}

// ChainOf is the chain that holds a node.
func (g *Graph) ChainOf(node int) *Chain { return g.Chains[g.Nodes[node].Chain] }

// Title names a chain for the user: by its filters, or else by its stream.
func (g *Graph) Title(c *Chain) string {
	var names []string
	for _, id := range c.Nodes {
		if n := g.Nodes[id]; n.Kind == Filter {
			names = append(names, strconv.Quote(n.Name))
		}
	}
	switch len(names) {
	case 0:
		return fmt.Sprintf("stream %q", g.Nodes[c.Nodes[0]].Name)
	case 1:
		return "filter " + names[0]
	}
	return "filters " + strings.Join(names, ", ")
}

// ReadOf is the position in Reads of a chain's first node, or None.
func (g *Graph) ReadOf(c *Chain) int { return slices.Index(g.Reads, c.Nodes[0]) }

// StageOf is the stage in which a chain runs.
func (g *Graph) StageOf(chain int) *Stage {
	return g.Stages[slices.IndexFunc(g.Stages, func(s *Stage) bool { return slices.Contains(s.Chains, chain) })]
}

// ByRecord says whether each record of a stored chain's input is a unit.
func (g *Graph) ByRecord(c *Chain) bool {
	return c.Loop == None && slices.ContainsFunc(c.Inputs, func(link int) bool { return g.Links[link].OneAtATime })
}
