package plan

import (
	"fmt"
	"slices"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
)

// place puts instances on ranks, and decides all that follows from that.
func (p *Plan) place(job *topology.Job, seats seating) (problems []error) {
	for _, c := range p.Chains {
		c.Ranks = seats.ranksAt(c.Site)
		if c.Axis = int64(len(c.Ranks)); p.World.Stored {
			c.Axis = int64(seats.instancesAt(c.Site))
		}
	}
	for _, n := range p.Nodes {
		step := n.StepIn(job)
		n.Program, n.Limits = step.Spec.Program, Limits{step.Limits, step.Spec.Attempts == filters.ByRecord, step.Spec.Attempts == filters.ByUnit}
		switch n.Kind {
		case Filter:
			n.Threads, n.GPUs = job.Filter(n.Name).Threads, seats[n.Name].gpus
			n.Counts = len(n.In) == 0 && topology.BuiltIn(step.Use)
		case Combiner:
			n.Program = job.Filter(n.Use).Spec.Program
		}
	}
	ordered := p.orderedChains(job)
	for _, l := range p.Links {
		producers, consumers := len(p.Chains[l.From].Ranks), len(p.Chains[l.To].Ranks)
		l.Ranged = l.Spread == streams.Ranged && (consumers > 1 || l.Stored)
		waits := len(l.After) > 0 && l.Role == Plain
		if l.Stored { // it is read in order, and nobody is kept waiting
			l.Lazy = waits
			if len(p.World.Hosts) > 1 {
				p.Regroup.Near, p.Regroup.Far = "mpi", "mpi" // the one transport that costs nothing until it is used
			}
			continue
		}
		l.Ordered = ordered[l.From] && consumers == 1 && producers > 1 && !l.Keyed() && !p.Combined(l.Stream)
		l.Lazy = waits && !l.Ordered && !p.World.Epochs && p.Chains[l.To].Loop == None && p.feedsOnly(l)
		problems = append(problems, p.chooseTransports(l, job.Stream(l.Stream)))
	}
	return problems
}

// orderedChains finds the chains whose instances, one after another, give one order.
func (p *Plan) orderedChains(job *topology.Job) []bool {
	ordered := make([]bool, len(p.Chains))
	for _, n := range p.Nodes {
		ordered[n.Chain] = ordered[n.Chain] || n.Kind == Filter && n.StepIn(job).Spec.Ordered
	}
	for _, l := range p.Links {
		if ordered[l.From] && !l.Keyed() && (l.Spread == streams.Local || len(p.Chains[l.To].Ranks) == 1) {
			ordered[l.To] = true
		}
	}
	return ordered
}

// feedsOnly says whether all that is upstream of a link leads nowhere else, so
// that leaving it to wait cannot hold up what the link is waiting for.
func (p *Plan) feedsOnly(link *Link) bool {
	upstream := map[int]bool{link.From: true}
	for todo := []int{link.From}; len(todo) > 0; todo = todo[1:] {
		for _, in := range p.Chains[todo[0]].Inputs {
			if from := p.Links[in].From; !upstream[from] {
				upstream[from], todo = true, append(todo, from)
			}
		}
	}
	for c := range upstream {
		if slices.ContainsFunc(p.Chains[c].Outputs, func(out int) bool { return out != link.ID && !upstream[p.Links[out].To] }) {
			return false
		}
	}
	return true
}

// chooseTransports decides how a live link travels within a host and between two.
func (p *Plan) chooseTransports(l *Link, s *topology.Stream) error {
	if l.Spread == streams.Local {
		return nil
	}
	near, far := p.World.pairs(p.Chains[l.From].Ranks, p.Chains[l.To].Ranks)
	name := s.Transport
	if near {
		if l.Route.Near = name; name == "auto" {
			l.Route.Near = "shm"
		}
	}
	if far == nil {
		return nil
	}
	if l.Route.Far = name; name == "auto" {
		l.Route.Far = "mpi"
		return nil
	}
	if s.Carrier.SameHost {
		return fmt.Errorf("%s: transport %q works within one host, but this stream would go from %s to %s (use \"auto\", or keep both ends on one host with ranks)",
			s.Place, name, far[0], far[1])
	}
	return nil
}
