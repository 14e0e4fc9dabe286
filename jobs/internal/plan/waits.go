package plan

import (
	"slices"

	"github.com/watershed-hpc/watershed/jobs/internal/run"
	"github.com/watershed-hpc/watershed/streams"
)

// orderInputs settles which inputs of a chain wait for others, and how.
func (p *Plan) orderInputs(c *Chain) {
	for i := range c.Inputs {
		in, link := &c.Inputs[i], p.Links[c.Inputs[i].Link]
		link.Pool, in.OneAtATime = link.ID, link.OneAtATime
		for j, other := range c.Inputs {
			o := p.Links[other.Link]
			samePort := o.target == link.target
			if samePort {
				link.Pool = min(link.Pool, o.ID)
			}
			// Whole files in turn means one stream of them after another.
			if waitsFor(link, o) || samePort && j < i && link.PerFile && o.PerFile {
				in.After = append(in.After, j)
			}
		}
		spread := link.Policy.Spread
		in.Ordered = link.From.ordered && len(link.Consumers) == 1 && len(link.Producers) > 1 &&
			spread != streams.ByKey && spread != streams.Ranged && !p.Streams[link.Stream].Combiner
		in.Lazy = len(in.After) > 0 && !in.Ordered && in.Role == run.Plain && c.Loop == nil && p.feedsOnly(link)
		if p.Stored(link) { // it is read in order, and nobody is kept waiting
			in.Ordered, in.Lazy = false, len(in.After) > 0 && in.Role == run.Plain
		}
	}
}

func waitsFor(link, other *Link) bool {
	to, otherTo := link.stream.To, other.stream.To
	if to == nil || link.target.Node == nil {
		return false
	}
	ports := to.Filter.Spec.In
	after := ports[to.Port].After
	return after != "" && after == ports[otherTo.Port].Name
}

// feedsOnly says whether all that is upstream of a link leads nowhere else, so
// that leaving it to wait cannot hold up what the link is waiting for.
func (p *Plan) feedsOnly(link *Link) bool {
	upstream := map[*Chain]bool{link.From: true}
	for todo := []*Chain{link.From}; len(todo) > 0; todo = todo[1:] {
		for _, in := range todo[0].Inputs {
			if from := p.Links[in.Link].From; !upstream[from] {
				upstream[from], todo = true, append(todo, from)
			}
		}
	}
	for c := range upstream {
		if slices.ContainsFunc(c.Outputs, func(out *Link) bool { return out != link && !upstream[out.To] }) {
			return false
		}
	}
	return true
}

// holds says whether an input may have to be kept until its turn.
func holds(in run.Input) bool {
	return in.Ordered || len(in.After) > 0 && !in.Lazy || in.Role == run.Feedback || in.Role == run.Static
}
