package worker

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/carrier"
	"github.com/watershed-hpc/watershed/jobs/internal/endpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/exchange"
	"github.com/watershed-hpc/watershed/jobs/internal/launch"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/report"
	"github.com/watershed-hpc/watershed/jobs/internal/run"
)

// A slot is an instance of a chain on this rank, in which units run one at a time.
type slot struct {
	chain    *plan.Chain
	instance int
	onRank   int // its place among the chain's slots here
	clock    *run.Clock
	run      atomic.Pointer[Run] // the record that it is attempting, if any
}

// Gauges measure a rank's work. They may be read at any time.
type Gauges struct {
	plan     *plan.Plan
	hub      *exchange.Hub
	sources  *endpoint.Sources
	slots    []*slot
	meters   *run.Meters
	counters counters
	links    []*carrier.Link
	runsDone atomic.Int64
	attempts []struct{ failed, retries atomic.Int64 } // by node

	mu         sync.Mutex
	supersteps map[string]int // of each loop that has ended
}

func newGauges(w *Worker) *Gauges {
	g := &Gauges{plan: w.Plan, hub: w.live, sources: w.Sources, meters: run.NewMeters(&w.Plan.Graph), supersteps: map[string]int{}}
	g.links, g.attempts = w.Links, make([]struct{ failed, retries atomic.Int64 }, len(w.Plan.Nodes))
	for _, chain := range w.Plan.Chains {
		first := len(g.slots)
		for instance, rank := range chain.Ranks {
			if rank == w.Rank.Number() {
				g.slots = append(g.slots, &slot{chain: chain, instance: instance, onRank: len(g.slots) - first, clock: run.NewClock(chain)})
			}
		}
	}
	return g
}

func (g *Gauges) loopEnded(name string, supersteps int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.supersteps[name] = supersteps
}

// Moved is the bytes and records that have been read, and the records written.
func (g *Gauges) Moved() (bytes, read, written int64) {
	for _, n := range g.plan.Nodes {
		if n.IsInput() {
			read += g.meters.Nodes[n.ID].Out.Load()
		}
	}
	for _, n := range g.plan.Writes {
		written += g.meters.Nodes[n].In.Load()
	}
	return g.sources.Bytes.Load(), read, written
}

// Running counts the units that are running, by chain.
func (g *Gauges) Running() []int64 {
	running := make([]int64, len(g.plan.Chains))
	for _, s := range g.slots {
		if s.clock.Running() {
			running[s.chain.ID]++
		}
	}
	return running
}

// A Run is the attempt of a program at one record.
type Run struct {
	Record  string // its start
	Started time.Time
}

// Runs counts those on this rank, and returns the oldest that is running, or nil.
func (g *Gauges) Runs() (runs report.Runs, oldest *Run) {
	runs.Done, runs.Failed = g.runsDone.Load(), g.allAttempts().Failed
	for _, s := range g.slots {
		if r := s.run.Load(); r != nil {
			if runs.Running++; oldest == nil || r.Started.Before(oldest.Started) {
				oldest = r
			}
		}
	}
	return runs, oldest
}

// Attempts has those of each node at which any went wrong, by its label.
func (g *Gauges) Attempts() map[string]report.Attempts {
	byLabel := map[string]report.Attempts{}
	for id, n := range g.plan.Nodes {
		if a := (report.Attempts{Retries: g.attempts[id].retries.Load(), Failed: g.attempts[id].failed.Load()}); a != (report.Attempts{}) {
			byLabel[n.Label()] = byLabel[n.Label()].Plus(a)
		}
	}
	return byLabel
}

func (g *Gauges) allAttempts() (all report.Attempts) {
	for _, a := range g.Attempts() {
		all = all.Plus(a)
	}
	return all
}

// Keys are the samples of the links that go by key.
func (g *Gauges) Keys() (samples []report.KeySample) {
	for _, l := range g.links {
		if l.Keys != nil {
			s := report.KeySample{Chain: l.To}
			s.Hashes, s.Texts, s.Weight = l.Keys.Drawn()
			samples = append(samples, s)
		}
	}
	return samples
}

// Instances says where the time of each slot has gone.
func (g *Gauges) Instances() (instances []report.Instance) {
	for _, s := range g.slots {
		starved, steps := s.clock.Read()
		in := report.Instance{Chain: s.chain.ID, Number: s.instance, Starved: starved.Seconds()}
		for _, step := range steps {
			in.Steps = append(in.Steps, report.Spent{Busy: step.Busy.Seconds(), Blocked: step.Blocked.Seconds(), Records: step.Records})
		}
		instances = append(instances, in)
	}
	return instances
}

// SentTo is the bytes that have been sent to a rank.
func (g *Gauges) SentTo(rank int) int64 { return g.hub.SentTo(rank) }

// Figures are this rank's part of the statistics. It takes the counters with it.
func (g *Gauges) Figures() *report.Stats {
	s := report.New()
	s.UnitsTotal, s.PeakMemory = len(g.slots), launch.PeakMemory()
	s.InputBytes, s.RecordsRead, s.RecordsWritten = g.Moved()
	all := g.allAttempts()
	s.FailedRecords, s.Retries = all.Failed, all.Retries
	maps.Copy(s.Counters, g.counters.take())
	s.SpilledBytes = s.Counters[filters.SpilledBytes]
	delete(s.Counters, filters.SpilledBytes)
	for _, n := range g.plan.Nodes {
		if n.Kind != plan.Filter {
			continue
		}
		figures := report.Filter{RecordsIn: g.meters.Nodes[n.ID].In.Load(), RecordsOut: g.meters.Nodes[n.ID].Out.Load()}
		for _, slot := range g.slots {
			if slot.chain.ID == n.Chain {
				figures.Instances++
			}
		}
		s.Filters[n.Name] = figures
	}
	for name, meter := range g.meters.Streams {
		bytes := map[string]int64{exchange.Memory: meter.Bytes.Load()}
		for _, l := range g.plan.LinksOf(name) {
			for transport, n := range g.hub.Bytes(l.ID) {
				bytes[transport] += n
			}
		}
		s.Streams[name] = report.Stream{Records: meter.Records.Load(), Bytes: bytes}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.Copy(s.Supersteps, g.supersteps)
	return s
}

// mostCounters stops a script that makes a counter of every key.
const mostCounters = 1000

type counters struct {
	mu     sync.Mutex
	values map[string]int64
}

func (c *counters) add(name string, n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil {
		c.values = map[string]int64{filters.SpilledBytes: 0}
	}
	if _, known := c.values[name]; !known && len(c.values) > mostCounters {
		name = "other counters"
	}
	c.values[name] += n
}

// take returns the counters, and sets them back to zero.
func (c *counters) take() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	values := c.values
	c.values = nil
	return values
}
