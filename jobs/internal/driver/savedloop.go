package driver

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/watershed-hpc/watershed/jobs/internal/checkpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/control"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/run"
	"github.com/watershed-hpc/watershed/streams/segment"
)

// savedLoop hands in one unit's part of a loop's state, with what has left the
// loop since the last time. The save counts once all units have handed in theirs.
const savedLoop control.Topic[*checkpoint.Unit, bool] = "saved"

// savePace is how many times longer a loop runs than it took to save.
const savePace = 10

// runLoopStage runs all units of a loop together, as without a checkpoint.
func (j *job) runLoopStage(loop *plan.Loop, o *orders) error {
	var wantSave func() bool
	if _, unsaved := j.unsaved(loop); j.master() && !unsaved {
		wantSave = func() bool { return time.Since(j.started) > time.Duration(j.nextSave.Load()) }
	}
	steps := j.newLoop(j.hub, loop, o.Superstep, wantSave)
	var jobs []func(context.Context) error
	for _, chain := range loop.Chains {
		forward := linksOf(chain, func(in run.Input) bool { return in.Role == run.Forward })
		for _, instance := range j.instancesHere(chain) {
			a := j.newAttempt(chain, checkpoint.Span{From: int64(instance), To: int64(instance) + 1}, o)
			u := a.unit(j.hub.NewInbox(instance, forward))
			u.Loop = j.joinLoop(j.hub, chain, instance, steps)
			jobs = append(jobs, func(ctx context.Context) error { return a.runLoop(ctx, u) })
		}
	}
	if _, err := j.council.Gather(nil); err != nil { // all inboxes stand
		return err
	}
	return j.council.Phase(j.hub, func(ctx context.Context) error {
		j.hub.Watch(ctx)
		var units errgroup.Group
		for _, job := range jobs {
			units.Go(func() error { return job(ctx) })
		}
		return units.Wait()
	})
}

func (a *attempt) runLoop(ctx context.Context, u *run.Unit) error {
	defer a.abandon()
	var supersteps int
	ended := u.Loop.Ended
	u.Loop.Ended = func(n int) { supersteps = n; ended(n) }
	u.Loop.First, u.Loop.Restore, u.Loop.Save = a.orders.Superstep, a.restore, a.save
	err := u.Run(ctx)
	if err == nil {
		a.result.State, a.result.Last = nil, true
		if err = a.handInLoop(ctx, supersteps, time.Now()); err != nil {
			a.council.Fail(err)
		}
	}
	return err
}

func (a *attempt) restore(fn func(part int, frame []byte) error) error {
	mine := slices.IndexFunc(a.orders.State, func(f checkpoint.File) bool { return f.Chain == a.chain.ID && f.Instance == a.span.From })
	if mine < 0 {
		return errors.New("the checkpoint has no state for this instance")
	}
	scan := &checkpoint.Scan{Dir: a.manifest.Storage.Dir, Files: a.orders.State[mine : mine+1], End: math.MaxInt}
	return scan.Each(func(frame []byte) error { return fn(scan.Part(), frame) })
}

func (a *attempt) save(ctx context.Context, superstep int, write func(put func(int, []byte) error) error) error {
	started := time.Now()
	file, err := a.create("state", "")
	if err != nil {
		return err
	}
	state := segment.NewWriter(file)
	if err := write(state.Append); err != nil {
		return err
	}
	if err := errors.Join(state.Close(), file.Close()); err != nil {
		return err
	}
	a.result.State, a.writers = []checkpoint.File{file.File}, a.writers[:len(a.writers)-1]
	return a.handInLoop(ctx, superstep, started)
}

func (a *attempt) handInLoop(ctx context.Context, superstep int, started time.Time) error {
	if err := a.settle(ctx); err != nil {
		return err
	}
	a.result.To, a.result.Seconds = int64(superstep), time.Since(started).Seconds()
	_, err := savedLoop.Ask(ctx, a.council, &a.result)
	return err
}

// orderLoop makes rank 0 ready for a loop to go on from its last save.
func (j *job) orderLoop(stage int, basis string, o *orders) {
	loop, last := j.plan.Chains[stage].Loop, &checkpoint.Unit{}
	for _, u := range j.store.State().Stage(stage) {
		if u.From != last.To { // a line of the journal is lost
			j.store.Forget(func(u *checkpoint.Unit) bool { return u.Stage == stage })
			last = &checkpoint.Unit{}
			break
		}
		last = u
	}
	o.Done, o.Superstep, o.State = last.Last, int(last.To), last.State
	j.console.update(func() {
		values := map[string]float64{}
		for name, bits := range last.Totals {
			values[name] = math.Float64frombits(bits)
		}
		if j.totals[superstep{loop.ID, o.Superstep - 1}] = values; o.Done {
			j.supersteps[loop.Name] = o.Superstep
		}
	})
	j.nextSave.Store(int64(time.Since(j.started) + checkpoint.SaveTime(j.elapsed())))

	units := 0
	for _, c := range loop.Chains {
		units += len(c.Ranks)
	}
	var previous atomic.Pointer[checkpoint.Unit]
	previous.Store(last)
	servePolls(j.council, savedLoop, func(u *checkpoint.Unit) (int, int) { return int(u.To), units }, func(parts []*checkpoint.Unit) bool {
		u := j.joinSaves(loop, parts)
		u.Stage, u.Basis, u.From = stage, basis, previous.Load().To
		if err := j.commitUnit(u); err != nil {
			j.council.Fail(err)
			return false
		}
		for _, f := range previous.Swap(u).State {
			_ = os.Remove(filepath.Join(j.store.Dir, f.Name)) // it only takes space
		}
		j.nextSave.Store(int64(time.Since(j.started) + max(checkpoint.SaveTime(j.elapsed()), savePace*u.Took())))
		return true
	})
}

// joinSaves makes one entry of all units' parts.
func (j *job) joinSaves(loop *plan.Loop, parts []*checkpoint.Unit) *checkpoint.Unit {
	first := parts[0]
	u := &checkpoint.Unit{Span: first.Span, Last: first.Last, Counters: map[string]int64{}, Totals: map[string]uint64{}}
	for _, part := range parts {
		u.Files, u.State, u.Seconds = append(u.Files, part.Files...), append(u.State, part.State...), max(u.Seconds, part.Seconds)
		for name, n := range part.Counters {
			u.Counters[name] += n
		}
	}
	slices.SortFunc(u.Files, func(a, b checkpoint.File) int { return cmp.Compare(a.Instance, b.Instance) })
	j.console.update(func() {
		for name, x := range j.totals[superstep{loop.ID, int(u.To) - 1}] {
			u.Totals[name] = math.Float64bits(x)
		}
	})
	return u
}
