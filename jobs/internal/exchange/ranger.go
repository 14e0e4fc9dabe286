package exchange

import (
	"context"

	"github.com/watershed-hpc/watershed/streams"
)

// A Ranger stands before the Outlet of a range link. It stores its input and
// samples all of it, so that sorted or skewed input cannot mislead it, and
// routes once the boundaries are known.
type Ranger struct {
	*Outlet
	hold    *Hold
	sampler *sampler
	submit  func(Sample) func(context.Context) ([]Boundary, error)
	await   func(context.Context) ([]Boundary, error)
	frame   []byte
}

// NewRanger wraps an Outlet. submit sends its sample to be pooled with those of
// all producers for the same port, and returns a wait for the outcome.
func NewRanger(o *Outlet, hold *Hold, submit func(Sample) func(context.Context) ([]Boundary, error)) *Ranger {
	return &Ranger{Outlet: o, hold: hold, sampler: o.newSampler(), submit: submit}
}

// Write stores a batch.
func (r *Ranger) Write(b *streams.Batch) error {
	r.sampler.draw(b)
	r.frame = b.AppendFrame(r.frame[:0], r.link.Origins)
	return r.hold.Add(0, r.frame)
}

// Abandon drops what is stored, if the unit fails before Route.
func (r *Ranger) Abandon() { r.hold.Close() }

// Close hands in the sample. It does not wait for the other producers, which
// may in turn be waiting for another output of this unit.
func (r *Ranger) Close() error {
	r.await, r.frame = r.submit(r.sampler.Sample), nil
	r.sampler = r.newSampler() // for the next superstep
	return nil
}

// Route waits for the boundaries, sends all that was stored, and votes to halt.
func (r *Ranger) Route(ctx context.Context) error {
	tell := startWait(ctx)
	boundaries, err := r.await(ctx)
	tell(false)
	if err != nil {
		return err
	}
	r.setRouter(rangeRouter(r.link.compare(), boundaries))
	var b streams.Batch
	err = r.hold.Drain(func(frame []byte) error {
		if err := b.SetFrame(frame); err != nil || !r.Wanted() || b.Len() == 0 {
			return err
		}
		return r.Outlet.Write(&b)
	})
	if err != nil {
		return err
	}
	return r.Outlet.Close()
}

func rangeRouter(compare func(a, b streams.Record) int, boundaries []Boundary) streams.Router {
	records := make([]streams.Record, len(boundaries))
	var one streams.Batch
	for i, b := range boundaries {
		records[i] = onlyRecord(&one, b.Row)
	}
	// Multiples of the golden ratio cover [0, 1) evenly, and so share out
	// equal records in the proportions that the boundaries ask for.
	var turn uint32
	return func(b *streams.Batch, part []int) {
		for i, r := range b.All() {
			turn += 0x9E3779B9
			low, high := 0, len(records)
			for low < high {
				mid := (low + high) / 2
				if c := compare(r, records[mid]); c < 0 || c == 0 && float64(turn)/(1<<32) < boundaries[mid].Left {
					high = mid
				} else {
					low = mid + 1
				}
			}
			part[i] = low
		}
	}
}
