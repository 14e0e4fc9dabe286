// Pagerank ranks the pages of a graph of links. Its loop ends by a shared
// total: how much all ranks changed in the last superstep.
//
//	go run ./examples/pagerank examples/pagerank/job.toml
package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs"
	"github.com/watershed-hpc/watershed/streams"
)

type options struct {
	Damping   float64 `option:"damping" doc:"The chance that a reader follows a link."`
	Tolerance float64 `option:"tolerance" doc:"Stop once all ranks together change by less."`
}

// The ports, by number.
const (
	inSums              = 1
	outShares, outRanks = 0, 1
)

func main() {
	filters.Register("pagerank", "Ranks pages by their links.", options{0.85, 1e-9}, func(o options) (filters.Spec, error) {
		if !(o.Damping >= 0 && o.Damping <= 1) {
			return filters.Spec{}, streams.OptionError{Option: "damping", Err: errors.New("must be from 0 to 1")}
		}
		return filters.Spec{
			In:       []filters.Port{{Name: "links", Policy: "labeled"}, {Name: "sums", Policy: "labeled"}},
			Out:      []string{"shares", "ranks"},
			Iterates: true, Saves: true, Holds: true,
			Start: func(c *filters.Context) (filters.Filter, error) {
				g := &graph{options: o, c: c, pages: map[string]*page{}}
				return filters.Filter{Process: g.process, Superstep: g.superstep, Save: g.save, Restore: g.restore, Finish: g.finish}, nil
			},
		}, nil
	})
	jobs.Main()
}

// A page's rank is scaled to a mean of 1 until the end.
type page struct {
	rank, received float64
	links          [][]byte
}

// A graph is one instance's share of the pages.
type graph struct {
	options
	c     *filters.Context
	pages map[string]*page
}

func (g *graph) page(name []byte) *page {
	p := g.pages[string(name)]
	if p == nil {
		p = &page{rank: 1}
		g.pages[string(name)] = p
	}
	return p
}

func (g *graph) process(port int, b *streams.Batch) (err error) {
	for i, r := range b.All() {
		switch {
		case port == inSums:
			g.page(r.Key).received, err = strconv.ParseFloat(string(r.Value), 64)
		case len(r.Key) == 0 || len(r.Value) == 0 || strings.Contains(string(r.Value), "\t"):
			err = g.c.Bad(b, i, errors.New("want two pages with a tab between them"))
		default:
			p := g.page(r.Key)
			p.links = append(p.links, append([]byte(nil), r.Value...))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Superstep 0 only makes the pages that have no links known to their instances,
// and superstep 1 hands out the first shares. Each later one is an iteration.
func (g *graph) superstep(n int) (halt bool, err error) {
	pages, dangling := g.c.Total("pages"), g.c.Total("dangling")
	if n > 2 && g.c.Total("change") < g.Tolerance || n > 1 && pages == 0 {
		return true, nil
	}
	_, last := g.c.Superstep()
	var change, lost float64
	var share []byte
	for _, p := range g.pages {
		if n > 1 {
			rank := 1 - g.Damping + g.Damping*(p.received+dangling/pages)
			change += math.Abs(rank-p.rank) / pages
			p.rank = rank
		}
		if p.received = 0; len(p.links) == 0 {
			lost += p.rank // a reader goes on from here to any page
		} else if !last {
			share = appendFloat(share[:0], p.rank/float64(len(p.links)))
			for _, to := range p.links {
				if err := g.c.Out[outShares].Emit(to, share); err != nil {
					return false, err
				}
			}
		}
	}
	g.c.Add("pages", float64(len(g.pages)))
	g.c.Add("dangling", lost)
	g.c.Add("change", change)
	return false, nil
}

func (g *graph) finish() error {
	if n, _ := g.c.Superstep(); n < 2 {
		return errors.New("the first iteration needs 3 supersteps")
	}
	for name, p := range g.pages {
		if err := g.c.Out[outRanks].Emit([]byte(name), appendFloat(nil, p.rank/g.c.Total("pages"))); err != nil {
			return err
		}
	}
	return nil
}

// save gives a record for each rank, and one for each link, marked by a leading >.
func (g *graph) save(state *streams.Writer) (err error) {
	var value []byte
	for name, p := range g.pages {
		key := []byte(name)
		err = state.Emit(key, appendFloat(value[:0], p.rank)) // a Writer's error sticks
		for _, to := range p.links {
			value = append(append(value[:0], '>'), to...)
			err = state.Emit(key, value)
		}
	}
	return err
}

func (g *graph) restore(state *streams.Batch) (err error) {
	for _, r := range state.All() {
		if p := g.page(r.Key); r.Value[0] == '>' {
			p.links = append(p.links, append([]byte(nil), r.Value[1:]...))
		} else if p.rank, err = strconv.ParseFloat(string(r.Value), 64); err != nil {
			return err
		}
	}
	return nil
}

func appendFloat(dst []byte, x float64) []byte { return strconv.AppendFloat(dst, x, 'f', -1, 64) }
