package driver

import (
	"context"

	"github.com/watershed-hpc/watershed/jobs/internal/control"
	"github.com/watershed-hpc/watershed/jobs/internal/exchange"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/run"
)

// The values that the filters of a loop share are summed on rank 0. A unit
// hears that its part has arrived before it votes, so they are whole by the
// time that the next superstep asks.
const (
	addTotals control.Topic[totals, bool]   = "add"
	getTotals control.Topic[totals, totals] = "totals"
)

type totals struct {
	At     superstep
	Values map[string]float64
}

type superstep struct{ Loop, N int }

func (j *job) serveTotals() {
	addTotals.Serve(j.council, func(t totals, reply func(bool)) {
		j.console.update(func() {
			if j.totals[t.At] == nil {
				j.totals[t.At] = map[string]float64{}
				delete(j.totals, superstep{t.At.Loop, t.At.N - 2})
			}
			for name, x := range t.Values {
				j.totals[t.At][name] += x
			}
		})
		reply(true)
	})
	getTotals.Serve(j.council, func(t totals, reply func(totals)) {
		j.console.update(func() { t.Values = j.totals[t.At] })
		reply(t)
	})
}

// newLoop makes this rank's part in the supersteps of a loop.
func (j *job) newLoop(hub *exchange.Hub, loop *plan.Loop, first int, wantSave func() bool) *exchange.Loop {
	units := 0
	for _, chain := range loop.Chains {
		units += len(j.instancesHere(chain))
	}
	return hub.NewLoop(loop.Links, units, first, wantSave)
}

// joinLoop gives a unit its place in a loop.
func (j *job) joinLoop(hub *exchange.Hub, chain *plan.Chain, instance int, steps *exchange.Loop) *run.Loop {
	id := chain.Loop.ID
	return &run.Loop{
		Feedback: hub.NewInbox(instance, linksOf(chain, func(in run.Input) bool { return in.Role == run.Feedback })),
		Vote:     steps.Vote,
		Add: func(ctx context.Context, n int, values map[string]float64) error {
			_, err := addTotals.Ask(ctx, j.council, totals{superstep{id, n}, values})
			return err
		},
		Totals: func(ctx context.Context, n int) (map[string]float64, error) {
			t, err := getTotals.Ask(ctx, j.council, totals{At: superstep{id, n}})
			if t.Values == nil {
				t.Values = map[string]float64{}
			}
			return t.Values, err
		},
		Ended: func(n int) { j.console.update(func() { j.supersteps[chain.Loop.Name] = n }) },
	}
}
