// Kmeans finds the centres of clusters of points, by Lloyd's method. Its loop
// ends when the centres stop moving, or at a limit.
//
//	go run ./examples/kmeans examples/kmeans/job.toml
package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs"
	"github.com/watershed-hpc/watershed/streams"
)

type options struct {
	Tolerance float64 `option:"tolerance" doc:"Stop once all centres together move no further."`
}

// The ports of kmeans-assign, by number.
const (
	inCentres           = 1
	outSums, outCentres = 0, 1
)

func main() {
	filters.Register("kmeans-assign", "Adds up the points that are nearest to each centre.", options{}, func(o options) (filters.Spec, error) {
		return filters.Spec{
			In:       []filters.Port{{Name: "points"}, {Name: "centres", Policy: "broadcast"}},
			Out:      []string{"sums", "centres"},
			Iterates: true, Saves: true, Holds: true,
			Start: func(c *filters.Context) (filters.Filter, error) {
				a := &assigner{options: o, c: c, centres: map[string]vector{}}
				restore := func(state *streams.Batch) error { return a.process(0, state) }
				return filters.Filter{Process: a.process, Superstep: a.superstep, Save: a.save, Restore: restore, Finish: a.finish}, nil
			},
		}, nil
	})
	filters.Register("kmeans-move", "Moves each centre to the mean of its points.", struct{}{}, func(struct{}) (filters.Spec, error) {
		return filters.Spec{In: []filters.Port{{Name: "in", Policy: "labeled"}}, Out: []string{"out"}, Start: startMover}, nil
	})
	jobs.Main()
}

// An assigner keeps one share of the points through all supersteps.
type assigner struct {
	options
	c       *filters.Context
	points  []vector
	centres map[string]vector
}

func (a *assigner) process(port int, b *streams.Batch) error {
	for i, r := range b.All() {
		text := b.Line(i)
		if port == inCentres {
			text = r.Value
		}
		switch v, err := parseVector(text); {
		case err != nil:
			if err := a.c.Bad(b, i, err); err != nil {
				return err
			}
		case port == inCentres:
			a.centres[string(r.Key)] = v
		default:
			a.points = append(a.points, v)
		}
	}
	return nil
}

// superstep gives for each centre: how many points it has, their sum, and itself.
func (a *assigner) superstep(n int) (halt bool, err error) {
	if _, last := a.c.Superstep(); last || n > 0 && a.c.Total("moved") <= a.Tolerance {
		return true, nil
	}
	if len(a.centres) == 0 {
		return false, errors.New("there are no centres to start from")
	}
	names := slices.Sorted(maps.Keys(a.centres))
	centres, sums := make([]vector, len(names)), make([]vector, len(names))
	for i, name := range names {
		centres[i], sums[i] = a.centres[name], make(vector, 1+len(a.centres[name]))
	}
	for _, p := range a.points {
		nearest, least := 0, math.Inf(1)
		for i, centre := range centres {
			if len(p) != len(centre) {
				return false, fmt.Errorf("point %s and centre %q differ in their number of coordinates", p.text(), names[i])
			}
			if d := p.distance(centre); d < least {
				nearest, least = i, d
			}
		}
		sums[nearest][0]++
		sums[nearest][1:].add(p)
	}
	for i, name := range names {
		err = a.c.Out[outSums].Emit([]byte(name), append(sums[i], centres[i]...).text()) // a Writer's error sticks
	}
	return false, err
}

// save leaves out the centres, which are saved as what was fed back.
func (a *assigner) save(state *streams.Writer) (err error) {
	for _, p := range a.points {
		err = state.EmitLine(p.text())
	}
	return err
}

func (a *assigner) finish() (err error) {
	if a.c.Instance == 0 { // all have the same
		for _, name := range slices.Sorted(maps.Keys(a.centres)) {
			err = a.c.Out[outCentres].Emit([]byte(name), a.centres[name].text())
		}
	}
	return err
}

// startMover is called in every superstep, since its Spec does not set Iterates.
func startMover(c *filters.Context) (filters.Filter, error) {
	totals := map[string]vector{}
	return filters.Filter{
		Process: func(_ int, b *streams.Batch) error {
			for _, r := range b.All() {
				v, err := parseVector(r.Value)
				if err != nil {
					return err
				}
				if total := totals[string(r.Key)]; total != nil {
					total.add(v[:1+len(v)/2])
				} else {
					totals[string(r.Key)] = v
				}
			}
			return nil
		},
		Finish: func() (err error) {
			for name, v := range totals {
				count, sum, was := v[0], v[1:1+len(v)/2], v[1+len(v)/2:]
				centre := slices.Clone(was) // one with no points stays where it is
				for i := 0; count > 0 && i < len(sum); i++ {
					centre[i] = sum[i] / count
				}
				c.Add("moved", math.Sqrt(centre.distance(was)))
				err = c.Out[0].Emit([]byte(name), centre.text())
			}
			return err
		},
	}, nil
}
