package python

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/internal/child"
	"github.com/watershed-hpc/watershed/streams"
)

const (
	// A parcel is full when it would take so long, or has so many bytes.
	parcelTime  = 50 * time.Millisecond
	parcelBytes = 256 << 10
	// Where memory is ample it takes more, so that the worker is interrupted less often.
	ampleParcelBytes = 1 << 20
	// To reach batch_size it may have more.
	mostParcelBytes = 256 << 20
	mostBatchSize   = 1 << 24

	window = 3 // parcels that may be under way
)

// A crew is the steps that share a worker, during one unit. Its head leads the others.
type crew struct {
	head  *step
	c     *filters.Context // the head's
	steps []*step

	holds     bool // pieces wait until their parcel is answered, as it may be run again
	masks     bool // some port passes on records of the parcels
	batchSize int  // the largest of any step

	worker *process // nil until it is needed, and after a crash
	ready  bool     // it has loaded the steps
	timer  *timer
	halted bool

	open   *parcel
	flight []*parcel // in the order of their answers
	spare  []*parcel
	sent   int
	held   held

	// Memory to reuse.
	parsed, view, batch streams.Batch
	text                []byte
	rows                []int32
	origins             []streams.Origin
	spans               []streams.Span
}

// begin makes sure of a worker.
func (w *crew) begin() error {
	if w.steps == nil {
		if w.join(w.head, true); len(w.steps) > mostSteps {
			return fmt.Errorf("more than %d Python steps follow one another", mostSteps)
		}
		w.open = w.newParcel()
	}
	if w.worker != nil {
		return nil
	}
	if err := w.hire(); err != nil {
		return err
	}
	s := setup{
		Kind: "setup", Form: w.head.form(), By: w.head.By, Key: w.head.grouping.fields(),
		Params: w.c.Params, Env: child.Place(w.c), Continuous: w.c.Continuous, Trial: w.c.Trial,
	}
	for _, step := range w.steps {
		s.Steps = append(s.Steps, step.setup)
	}
	w.worker.outbox <- frame(s)
	w.ready, w.timer = false, startTimer(w.worker, w.steps)
	for _, p := range w.flight {
		w.worker.outbox <- p.message(w.worker.tray)
	}
	return nil
}

// hire takes the worker that the slot's last unit has left, or else starts one.
func (w *crew) hire() (err error) {
	if w.c.Kept != nil && *w.c.Kept != nil {
		kept := *w.c.Kept
		*w.c.Kept = nil
		if p, ok := kept.(*process); ok && p.resources == resourcesOf(w.c) && !p.await(0) {
			p.wake.Store(new(w.c.Wake))
			w.worker = p
			return nil
		}
		_ = kept.Close() // a worker's cannot fail
	}
	var names []string // what is printed may come from any of them
	for _, s := range w.steps {
		names = append(names, s.c.Name)
	}
	w.worker, err = startProcess(w.c, strings.Join(names, "+"))
	return err
}

func (w *crew) newParcel() *parcel {
	if n := len(w.spare); n > 0 {
		p := w.spare[n-1]
		w.spare = w.spare[:n-1]
		return p
	}
	p, s := &parcel{form: w.head.form(), keys: newVectors(w.head.grouping.fields())}, w.head.in.Schema
	if p.form == "columns" || w.masks && len(s.Columns) > 1 {
		p.vectors = newVectors(s.Columns)
	}
	return p
}

func (w *crew) isFull() bool {
	p := w.open
	full := p.units() >= w.worker.rows || p.size >= int(min(max(w.c.Memory/64, parcelBytes), ampleParcelBytes))
	return full && (w.batchSize == 0 || p.Rows%w.batchSize == 0 || p.size >= mostParcelBytes)
}

// isSlow says that one record, or one call, takes as long as a parcel should.
func (w *crew) isSlow() bool { return w.worker.rows == 1 && w.batchSize == 0 }

// send waits for room in the window, and sends the open parcel.
func (w *crew) send() error {
	if w.open.Rows == 0 {
		return nil
	}
	most := window - 1
	if w.isSlow() {
		most = 0
	}
	if err := w.await(most); err != nil {
		return err
	}
	p := w.open
	w.sent++
	p.Number, w.flight, w.open = w.sent, append(w.flight, p), w.newParcel()
	w.worker.outbox <- p.message(w.worker.tray)
	return nil
}

// keepBusy takes the answers that are there, and leaves the worker no time to idle.
func (w *crew) keepBusy() error {
	for {
		select {
		case m := <-w.worker.inbox:
			if err := w.handle(m); err != nil {
				return err
			}
			continue
		default:
		}
		if len(w.flight) > 0 || w.batchSize > 0 || w.head.grouping != nil {
			return nil
		}
		return w.send()
	}
}

// await takes answers until at most so many parcels are under way.
func (w *crew) await(most int) error {
	for len(w.flight) > most || most == 0 && !w.ready {
		select {
		case m := <-w.worker.inbox:
			if err := w.handle(m); err != nil {
				return err
			}
		case <-w.c.Done():
			return context.Cause(w.c)
		}
	}
	return nil
}

func (w *crew) drain() error {
	if err := w.send(); err != nil {
		return err
	}
	return w.await(0)
}

// handle takes one receive from the inbox. Unless it fails, there is a worker afterwards.
func (w *crew) handle(m *message) error {
	if m == nil {
		return w.recover()
	}
	if m.Step < 0 || m.Step >= len(w.steps) {
		return errGarbled
	}
	if m.Kind == "piece" && len(w.flight) > 0 {
		return w.take(m)
	}
	defer w.worker.recycle(m)
	switch {
	case m.Kind == "ready":
		w.ready = true
		return nil
	case m.Kind == "fatal":
		return w.fatal(m)
	case len(w.flight) == 0:
	case m.Kind == "failed":
		return w.failed(m)
	case m.Kind == "void" && w.holds:
		w.held.discard()
		return nil
	case m.Kind == "done" && m.Number == w.flight[0].Number && len(m.Seconds) == len(w.steps):
		return w.done(m)
	}
	return errGarbled
}

func (w *crew) done(m *message) error {
	p := w.flight[0]
	w.flight = append(w.flight[:0], w.flight[1:]...)
	for name, n := range m.Counts {
		w.c.Count(name, n)
	}
	for i, s := range w.steps {
		if slices.Contains(m.Changers, i) {
			w.c.Warn(fmt.Sprintf("the function of filter %q changes its row, but the rows may go on as they came; make the change in a map", s.c.Name))
		}
		if s.milliseconds += 1000 * m.Seconds[i]; s.milliseconds >= 1 {
			s.c.Count("python: ms in "+s.c.Name, int64(s.milliseconds))
			s.milliseconds -= float64(int64(s.milliseconds))
		}
	}
	const growth = 16
	units, before := float64(p.units()), float64(w.worker.rows)
	w.worker.rows = int(max(min(units*parcelTime.Seconds()/max(m.Took, 1e-6), max(growth*units, before)), 1))
	err := w.held.commit(w.worker, func(m *message) error { return w.deliver(p, m) })
	p.reset()
	w.spare = append(w.spare, p)
	if err == nil && slices.ContainsFunc(w.steps, (*step).hasSampledLong) {
		return filters.ErrHalt
	}
	return err
}

// close leaves the worker to the next unit, if it is fit for one.
func (w *crew) close() error {
	w.held.discard()
	if p := w.worker; p != nil {
		w.timer.stop()
		idle := w.c.Err() == nil && w.ready && len(w.flight) == 0
		if w.c.Trial {
			idle = w.c.Err() == nil && w.remembersNothing()
		}
		switch p.wake.Store(new(func() {})); {
		case !idle:
			p.stop()
		case w.c.Kept == nil:
			_ = p.Close() // it cannot fail
		default:
			*w.c.Kept = p
		}
	}
	for _, p := range append(w.flight, w.open) {
		if p != nil {
			p.reset()
		}
	}
	return nil
}

// remembersNothing says whether the run can take over a worker that has been in a
// trial. That spares it building a class again.
func (w *crew) remembersNothing() bool {
	w.worker.outbox <- frame(request{Kind: "compare"})
	for left, limit := len(w.flight), time.After(time.Second); ; {
		if left == 0 {
			limit = nil
		}
		select {
		case m := <-w.worker.inbox:
			if m == nil || m.Kind == "failed" || m.Kind == "fatal" || m.Kind == "compared" {
				return m != nil && m.Same
			} else if m.Kind == "done" {
				left--
			}
		case <-limit:
			return false
		case <-w.c.Done():
			return false
		}
	}
}
