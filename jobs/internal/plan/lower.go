package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/exchange"
	"github.com/watershed-hpc/watershed/jobs/internal/run"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
)

// A port is one input or output of a placed node.
type port struct {
	Placed
	index int
}

// A lowering turns filters, encoders, decoders, reads and writes alike into
// nodes, and fuses those into chains.
type lowering struct {
	*Plan
	nodes      int
	usesOrigin map[*Chain]bool
}

// A tail is the end of a stream so far, to which the next node is attached.
type tail struct {
	port
	stream  *topology.Stream
	link    *Link      // the next node is the first after it
	meter   *run.Meter // counts at the next edge
	perFile bool       // the next node gets whole files in turn
	spread  streams.Spread
}

func lower(p *Plan) error {
	l := &lowering{Plan: p, usesOrigin: map[*Chain]bool{}}
	places := map[*topology.Filter][]int{}
	into := map[*topology.Filter][]*topology.Stream{}
	var problems []error
	for _, f := range p.Job.Filters {
		if places[f] = p.World.place(f.Instances, f.Ranks); len(places[f]) == 0 {
			problems = append(problems, fmt.Errorf("%s: ranks = %q names none of this job's ranks, which are 0 to %d",
				f.Place, f.Ranks, len(p.World.Hosts)-1))
		}
	}
	if len(problems) > 0 {
		return errors.Join(problems...)
	}
	for _, s := range p.Job.Streams {
		p.Streams[s.Name] = &Stream{}
		if s.To != nil {
			into[s.To.Filter] = append(into[s.To.Filter], s)
		}
	}
	for _, f := range p.Job.Filters {
		l.filter(f, places[f], into[f])
	}
	for _, s := range p.Job.Streams {
		if s.Write != nil {
			l.write(s)
		}
	}
	slices.SortFunc(p.Reads, func(a, b File) int {
		return slices.Index(p.Job.Streams, a.Stream) - slices.Index(p.Job.Streams, b.Stream)
	})
	l.carryOrigins()
	return nil
}

func (l *lowering) newChain(ranks []int) *Chain {
	c := &Chain{Ranks: ranks}
	l.Chains = append(l.Chains, c)
	return c
}

func (l *lowering) addNode(c *Chain, name, label string, spec filters.Spec) Placed {
	n := &run.Node{
		ID: l.nodes, Name: name, Label: label, Start: spec.Start,
		In: make([]streams.Spread, len(spec.In)), Out: make([][]run.Edge, len(spec.Out)),
	}
	l.nodes++
	c.Nodes = append(c.Nodes, n)
	if spec.Holds {
		c.holders = append(c.holders, n)
	}
	l.usesOrigin[c] = l.usesOrigin[c] || spec.UsesOrigin
	return Placed{n, c}
}

// attach joins a tail to an input port in its chain.
func (l *lowering) attach(t tail, to port) {
	to.Node.In[to.index] = t.spread
	to.Node.PerFile = t.perFile && (to.Node.PerFile || !fed(to))
	if t.link != nil {
		to.Chain.Inputs = append(to.Chain.Inputs, run.Input{Link: t.link.ID, To: to.Node, Port: to.index})
		return
	}
	t.Node.Out[t.index] = append(t.Node.Out[t.index], run.Edge{To: to.Node, Port: to.index, Meter: t.meter})
}

// fed says whether a link already leads to the node.
func fed(to port) bool {
	return slices.ContainsFunc(to.Chain.Inputs, func(in run.Input) bool { return in.To == to.Node })
}

// extend adds a node with one input and one output to a stream.
func (l *lowering) extend(t tail, role string, spec filters.Spec) tail {
	n := l.addNode(t.Chain, t.stream.Name, fmt.Sprintf("%s of stream %q", role, t.stream.Name), spec)
	l.attach(t, port{n, 0})
	return tail{port: port{n, 0}, stream: t.stream, spread: t.spread}
}

// filter lowers a filter with all the streams into it.
func (l *lowering) filter(f *topology.Filter, ranks []int, in []*topology.Stream) {
	spec := f.Spec
	combined := combinable(f, in)
	if len(combined) > 0 && spec.Merge != nil {
		spec.Start = spec.Merge
	}
	tails := make([]tail, len(in))
	for i, s := range in {
		tails[i] = l.produce(s, ranks, spec.In[s.To.Port].OneAtATime)
		if slices.Contains(combined, s) {
			l.Streams[s.Name].Combiner = true
			partial := step(f.Spec.Partial)
			partial.Holds = f.Spec.Holds
			tails[i] = l.extend(tails[i], "", partial)
			tails[i].Node.Early = true
			tails[i].Node.Label = fmt.Sprintf("filter %q (combining on stream %q)", f.Name, s.Name)
		}
	}
	chain := l.carry(tails, ranks, func(s *topology.Stream) filters.Port { return spec.In[s.To.Port] })
	n := l.addNode(chain, f.Name, fmt.Sprintf("filter %q", f.Name), spec)
	for i, s := range in {
		to := port{n, s.To.Port}
		l.attach(tails[i], to)
		for _, link := range l.Streams[s.Name].Links {
			if link.To == chain {
				link.target = to
			}
		}
	}
	// Whether a consumer's order matters is judged for the whole chain.
	chain.ordered = chain.ordered || spec.Ordered
	l.Filters[f.Name] = n
}

// combinable lists the streams into a filter that get its combiner unasked.
func combinable(f *topology.Filter, in []*topology.Stream) []*topology.Stream {
	if f.Spec.Partial == nil {
		return nil
	}
	plain := slices.DeleteFunc(slices.Clone(in), func(s *topology.Stream) bool {
		gathers := s.Policy.Spread == streams.ByKey || f.Spec.Single && f.Instances == 1 && s.Policy.Spread != streams.Local
		return !gathers || s.NoCombine || len(s.Encoders)+len(s.Decoders) > 0
	})
	if f.Spec.Merge != nil && len(plain) < len(in) {
		return nil // Merge could not take the other streams' records
	}
	return plain
}

// write lowers a stream that ends in files or on standard output.
func (l *lowering) write(s *topology.Stream) {
	ranks := l.World.place(0, nil)
	if s.From != nil {
		ranks = l.Filters[s.From.Filter.Name].Chain.Ranks
	}
	tails := []tail{l.produce(s, ranks, false)}
	if s.Write.Path == "-" {
		ranks = []int{0}
	}
	chain := l.carry(tails, ranks, func(*topology.Stream) filters.Port { return filters.Port{} })
	n := l.addNode(chain, s.Name, fmt.Sprintf("stream %q", s.Name), filters.Spec{In: make([]filters.Port, 1)})
	l.attach(tails[0], port{n, 0})
	l.Writes = append(l.Writes, File{Placed: n, Stream: s})
}

// produce lowers the producer's half of a stream.
func (l *lowering) produce(s *topology.Stream, consumers []int, oneAtATime bool) tail {
	t := tail{stream: s, spread: streams.Local}
	if s.Read == nil {
		t.port = port{l.Filters[s.From.Filter.Name], s.From.Port}
	} else {
		readers := l.World.place(0, nil)
		if spreadOf(s) == streams.Local {
			readers = consumers
		} else if oneAtATime {
			readers = consumers[:1]
		}
		n := l.addNode(l.newChain(readers), s.Name, fmt.Sprintf("stream %q", s.Name), filters.Spec{Out: make([]string, 1)})
		l.Reads = append(l.Reads, File{n, s, spreadOf(s) != s.Policy.Spread})
		t.port, t.perFile = port{n, 0}, s.Read.Splits == "files"
	}
	if s.KeyFields > 0 {
		perFile := t.perFile
		t = l.extend(t, "key_fields", rekey(s.KeyFields))
		t.perFile = perFile
	}
	for _, e := range s.Encoders {
		t = l.extend(t, fmt.Sprintf("encoder %q", e.Use), e.Spec)
		t.Node.Early = true
	}
	return t
}

// spreadOf is the spread by which a stream is carried. Every instance reads a
// broadcast file for itself, which then need not travel.
func spreadOf(s *topology.Stream) streams.Spread {
	if s.Read != nil && s.Policy.Spread == streams.Broadcast && (s.Write == nil || s.Write.Path != "-") {
		return streams.Local
	}
	return s.Policy.Spread
}

// carry takes the streams of one consumer across to it and through their
// decoders, and returns the consumer's chain. Only a sole local stream is
// fused: a goroutine that was blocked on one input could not serve another.
func (l *lowering) carry(tails []tail, ranks []int, portOf func(*topology.Stream) filters.Port) *Chain {
	var chain *Chain
	if len(tails) == 1 && spreadOf(tails[0].stream) == streams.Local && len(tails[0].stream.Codecs) == 0 && slices.Equal(tails[0].Chain.Ranks, ranks) {
		chain = tails[0].Chain
		tails[0].meter = &l.Streams[tails[0].stream.Name].Meter
	} else {
		for i, t := range tails {
			if portOf(t.stream).OneAtATime && spreadOf(t.stream) == streams.OnDemand && len(t.Chain.Ranks) > 1 {
				tails[i] = l.relay(t, ranks[:1])
			}
		}
		chain = l.newChain(ranks)
		for i, t := range tails {
			tails[i] = l.cross(t, chain, portOf(t.stream))
		}
	}
	for i, t := range tails {
		t.spread = t.stream.Policy.Spread
		for _, d := range t.stream.Decoders {
			t = l.extend(t, fmt.Sprintf("decoder %q", d.Use), d.Spec)
		}
		tails[i] = t
	}
	return chain
}

// relay gathers a stream at one instance. Only a single producer can know
// which consumers are free.
func (l *lowering) relay(t tail, ranks []int) tail {
	gathered := l.cross(t, l.newChain(ranks), filters.Port{})
	edges := t.Node.Out[t.index]
	edges[len(edges)-1].Meter = nil // the records are counted as they leave
	return l.extend(gathered, "relay", relay())
}

// cross makes the link from a tail to another chain.
func (l *lowering) cross(t tail, to *Chain, consumer filters.Port) tail {
	s := t.stream
	link := &Link{ID: len(l.Links), From: t.Chain, To: to, stream: s, Link: exchange.Link{
		Stream: s.Name, Producers: t.Chain.Ranks, Consumers: to.Ranks, Policy: s.Policy, Order: consumer.Order,
	}}
	for _, c := range s.Codecs {
		link.Codecs = append(link.Codecs, c.Codec)
	}
	spread := spreadOf(s)
	if spread == streams.Local && !slices.Equal(link.Producers, link.Consumers) {
		spread = streams.Scattered // to the one instance that prints
	}
	link.Policy.Spread = spread
	link.Ranged = spread == streams.Ranged && len(to.Ranks) > 1
	link.OneAtATime = spread == streams.OnDemand && consumer.OneAtATime
	link.PerFile = spread == streams.Local && t.perFile
	keyed := spread == streams.ByKey || spread == streams.Ranged
	link.Origins = s.Read != nil && (!keyed || s.Read.SkipBad > 0)
	to.ordered = to.ordered || t.Chain.ordered && !keyed && (spread == streams.Local || len(to.Ranks) == 1)

	stream := l.Streams[s.Name]
	t.Node.Out[t.index] = append(t.Node.Out[t.index], run.Edge{Link: link.ID, Meter: &stream.Meter})
	l.Links, stream.Links, t.Chain.Outputs = append(l.Links, link), append(stream.Links, link), append(t.Chain.Outputs, link)
	return tail{port: port{Placed: Placed{Chain: to}}, stream: s, link: link, perFile: link.PerFile, spread: spread}
}

// carryOrigins lets origins cross every link on the way to a node that uses them.
func (l *lowering) carryOrigins() {
	for _, link := range slices.Backward(l.Links) {
		if l.usesOrigin[link.To] {
			link.Origins, l.usesOrigin[link.From] = true, true
		}
	}
}
