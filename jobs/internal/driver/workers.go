package driver

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/watershed-hpc/watershed/jobs/internal/checkpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/control"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
)

const (
	// nextUnit hands in a finished unit and asks for another. Either way, an
	// empty span means that there is none.
	nextUnit control.Topic[*checkpoint.Unit, checkpoint.Span] = "unit"
	// opine is Agree for units that do not run together. It is answered at once
	// with the values so far, and a unit that missed one is done again.
	opine control.Topic[opinion, [][]byte] = "opine"
)

// runStage works on units of a chain, as many at a time as the plan has
// instances of it here, until rank 0 has no more.
func (j *job) runStage(ctx context.Context, chain *plan.Chain, o *orders) error {
	var workers errgroup.Group
	for _, instance := range j.instancesHere(chain) {
		workers.Go(func() error {
			for done := new(checkpoint.Unit); ; {
				span, err := nextUnit.Ask(ctx, j.council, done)
				if err != nil || span.From == span.To {
					return err
				}
				if done, err = j.newAttempt(chain, span, o).run(ctx, j.clock(chain, instance)); err != nil {
					j.council.Fail(err) // now: the other workers may take long
					return err
				}
			}
		})
	}
	return workers.Wait()
}

// orderUnits makes rank 0 ready to hand out what is left of a chain.
func (j *job) orderUnits(chain *plan.Chain, basis string, o *orders) {
	again := map[int64]int64{} // the spans of units that missed an opinion
	j.console.update(func() {
		for _, u := range j.store.State().Stage(chain.ID) {
			for node, values := range u.Agreed {
				j.opinions[node] = union(j.opinions[node], values...)
			}
		}
		j.store.Forget(func(u *checkpoint.Unit) bool {
			for node, values := range u.Agreed {
				if u.Stage == chain.ID && len(values) != len(j.opinions[node]) {
					again[u.From] = u.To
					return true
				}
			}
			return false
		})
	})
	cut := func(_, to int64) int64 { return to }
	if chain.Fixed || j.plan.ByRecord(chain) {
		cut = func(from, _ int64) int64 { return from + 1 }
	} else if chain.Read != nil {
		cut = j.inputOf(chain).axis.Cut
	}
	done := j.store.State().Stage(chain.ID)
	schedule := checkpoint.NewSchedule(o.Axis, done, len(chain.Ranks), func(from, to int64) int64 {
		if end, ok := again[from]; ok { // other spans could bring new opinions, pass after pass
			return end
		}
		return cut(from, to)
	})
	for _, u := range done {
		schedule.Took(u, checkpoint.UnitTime(j.elapsed()))
	}
	o.Done = schedule.Left() == 0

	var mu sync.Mutex
	nextUnit.Serve(j.council, func(u *checkpoint.Unit, reply func(checkpoint.Span)) {
		go func() { // rank 0 must keep listening while the journal is synced
			if u.From < u.To {
				u.Stage, u.Basis = chain.ID, basis
				if err := j.commitUnit(u); err != nil {
					j.council.Fail(err)
					return
				}
			}
			mu.Lock()
			defer mu.Unlock()
			if u.From < u.To {
				schedule.Took(u, checkpoint.UnitTime(j.elapsed()))
			}
			span, _ := schedule.Next()
			reply(span)
		}()
	})
	opine.Serve(j.council, func(o opinion, reply func([][]byte)) {
		var values [][]byte
		j.console.update(func() {
			values = union(j.opinions[o.Node], o.Value)
			j.opinions[o.Node] = values
		})
		reply(values)
	})
}

// union returns the different, non-empty values among some, in order.
func union(values [][]byte, more ...[]byte) [][]byte {
	values = slices.DeleteFunc(slices.Concat(values, more), func(v []byte) bool { return len(v) == 0 })
	slices.SortFunc(values, bytes.Compare)
	return slices.CompactFunc(values, bytes.Equal)
}
