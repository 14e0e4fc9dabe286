package split

import (
	"slices"

	"github.com/watershed-hpc/watershed/jobs/internal/journal"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/format"
)

// A Sharing says which unit of a read's chain reads what.
type Sharing struct {
	// Of lists the splits that a unit has from the start.
	Of func(span journal.Span) []Split
	// Pieces, if there are any, are handed out by [Sharing.NewDealer]. The unit
	// of an instance has the piece of that number from the start.
	Pieces []Split
	// Cut moves the end of a span to a point where the axis can be cut.
	Cut func(from, to int64) int64

	instances int
}

// Length is that of a read's axis, if its units may be any spans of the input.
func Length(read *topology.Read, sources []format.Source) int64 {
	return newAxis(read, sources, plan.Layout{}).Len()
}

// Share shares out the sources of a read node.
func Share(p *plan.Plan, job *topology.Job, node int, sources []format.Source) *Sharing {
	chain, read := p.ChainOf(node), job.Stream(p.Nodes[node].Name).Read
	together, instances := p.StageOf(chain.ID).Together, int(chain.Axis)
	s := &Sharing{instances: instances, Cut: func(from, _ int64) int64 { return from + 1 }}
	asks := onDemand(read.Splits, sources) || together && read.Splits == "" && gainsByAsking(p, job, chain)
	switch {
	case p.Nodes[node].Whole:
		s.Of = func(journal.Span) []Split { return evenSplits(sources, 0, 1) }
	case read.Limit > 0: // the first records are those of the first files
		s.Of = func(span journal.Span) []Split {
			if span.From > 0 {
				return nil
			}
			return evenSplits(sources, 0, 1)
		}
	case !together && !chain.Fixed:
		a := newAxis(read, sources, p.Nodes[node].Layout)
		s.Of, s.Cut = func(span journal.Span) []Split { return a.Splits(span.From, span.To) }, a.Cut
	case instances == 1 || !asks:
		s.Of = func(span journal.Span) []Split { return evenSplits(sources, int(span.From), instances) }
	case together: // having its first piece spares rank 0 a rush at the start
		if s.Pieces = cutPieces(sources, instances, read.Splits == "files"); read.Splits != "files" {
			s.Pieces = taper(s.Pieces, sources, instances)
		}
		s.Of = func(span journal.Span) []Split {
			return s.Pieces[min(int(span.From), len(s.Pieces)):min(int(span.To), len(s.Pieces))]
		}
	default: // every run must agree on who has what, so nobody asks
		pieces := cutPieces(sources, instances, read.Splits == "files")
		s.Of = func(span journal.Span) (splits []Split) {
			for i := int(span.From); i < len(pieces); i += instances {
				splits = append(splits, pieces[i])
			}
			return splits
		}
	}
	return s
}

// gainsByAsking says whether a chain calls the user's functions, whose speed differs
// from record to record, and the order that even shares would keep is lost anyway.
func gainsByAsking(p *plan.Plan, job *topology.Job, chain *plan.Chain) bool {
	return !writesInOrder(p, chain) && slices.ContainsFunc(chain.Nodes, func(id int) bool {
		n := p.Nodes[id]
		return n.Kind == plan.Filter && n.Limits.ByRecord && !job.Filter(n.Name).Spec.In[0].OneAtATime
	})
}

// writesInOrder says whether a chain reaches a write without a shuffle.
func writesInOrder(p *plan.Plan, chain *plan.Chain) bool {
	reached := []int{chain.ID}
	for i := 0; i < len(reached); i++ {
		for _, id := range p.Chains[reached[i]].Outputs {
			if l := p.Links[id]; l.Spread == streams.Local && !slices.Contains(reached, l.To) {
				reached = append(reached, l.To)
			}
		}
	}
	return slices.ContainsFunc(p.Writes, func(id int) bool { return slices.Contains(reached, p.Nodes[id].Chain) })
}

// NewDealer makes the one Dealer of the Pieces.
func (s *Sharing) NewDealer() *Dealer { return newDealer(s.Pieces, s.instances) }
