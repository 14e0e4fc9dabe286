package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/carrier"
	"github.com/watershed-hpc/watershed/jobs/internal/checkpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/control"
	"github.com/watershed-hpc/watershed/jobs/internal/endpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/journal"
	"github.com/watershed-hpc/watershed/jobs/internal/master"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/run"
	"github.com/watershed-hpc/watershed/streams"
)

// An output is something that a unit writes to, and that counts only once it is committed.
type output interface {
	Commit(result *journal.Unit) error
	Discard()
}

// A unit is a run.Unit with its share of the input, and its outputs.
type unit struct {
	run.Unit
	stage        *stage
	slot         *slot
	task         master.Task
	span         journal.Span // its task's
	live, stored carrier.Ends
	parts        endpoint.Parts
	aside        *endpoint.Aside
	counters     counters

	// By node. The last two only where units do not run together.
	failed map[int]int64
	agreed map[int][][]byte
	gave   map[int][]byte
	keys   []journal.Key // of what it has sent on a link that is Recognised
}

func (s *stage) newUnit(slot *slot, task master.Task) *unit {
	chain, span := slot.chain, task.Span
	var saved *checkpoint.Files
	if s.Stage.Saved {
		saved = s.Files
	}
	u := &unit{
		stage: s, slot: slot, task: task, span: span, failed: map[int]int64{}, agreed: map[int][][]byte{}, gave: map[int][]byte{},
		aside: s.Sources.OpenAside(chain.ID, span, saved),
		live:  s.live.Ends(chain.ID, span), stored: s.storedLinks.Ends(chain.ID, span), parts: s.Sinks.Open(s.Stage, s.Plan.World),
	}
	u.Unit = run.Unit{
		Graph: &s.Plan.Graph, Chain: chain, Clock: slot.clock, Meters: s.Gauges.meters, Linger: s.linger(chain),
		Outlet: u.outlet, Context: u.context, Start: u.start, Agree: u.agree,
		Hold: func(memory int64) *carrier.Hold {
			hold := s.newHold(memory, &u.counters)
			hold.Secret = u.secret()
			return hold
		},
	}
	// A loop that goes on has its plain inputs in its state.
	u.Inbox = carrier.Join{
		u.stored.Inbox(u.inputs(func(l *plan.Link) bool { return l.Stored && (l.Role != plan.Plain || s.Superstep == 0) })),
		u.live.Inbox(u.inputs(func(l *plan.Link) bool { return !l.Stored && l.Role != plan.Feedback })),
	}
	if chain.Loop != plan.None {
		u.Loop = u.newLoop(s.Plan.Loops[chain.Loop])
	} else if s.Plan.World.Epochs {
		u.Epochs = u.newEpochs()
	}
	return u
}

// secret hides what the unit stores of its input.
func (u *unit) secret() carrier.Secret {
	for _, id := range u.Chain.Inputs {
		if secret := u.stage.Links[id].Secret; secret.Codec != nil {
			return secret
		}
	}
	return carrier.Secret{}
}

// inputs lists the unit's, with plan.None for those not chosen.
func (u *unit) inputs(chosen func(*plan.Link) bool) []int {
	links := slices.Clone(u.Chain.Inputs)
	for i, id := range links {
		if !chosen(u.Graph.Links[id]) {
			links[i] = plan.None
		}
	}
	return links
}

func (s *stage) linger(chain *plan.Chain) time.Duration {
	if !s.Stage.Together {
		return time.Hour // nobody is waiting
	}
	// Flushing sends a frame to every part, so the more parts, the less often.
	linger := 200 * time.Millisecond
	for _, id := range chain.Outputs {
		linger = max(linger, time.Duration(len(s.Links[id].Consumers))*5*time.Millisecond)
	}
	if s.Job.Continuous {
		linger /= 4
	}
	return linger
}

func (u *unit) outlet(ctx context.Context, link int) carrier.Outlet {
	switch l := u.Graph.Links[link]; {
	case l.Recognised:
		return noting{u.stored.Outlet(ctx, link), u}
	case l.Stored:
		return u.stored.Outlet(ctx, link)
	}
	return u.live.Outlet(ctx, link)
}

// noting is an outlet that gives its unit the key of each record.
type noting struct {
	carrier.Outlet
	unit *unit
}

func (n noting) Write(b *streams.Batch) error {
	for i := range b.Len() {
		n.unit.keys = append(n.unit.keys, n.unit.stage.Sources.Key(b, i))
	}
	return n.Outlet.Write(b)
}

func (u *unit) agree(node, turn int, mine []byte) func(context.Context) ([][]byte, error) {
	s := u.stage
	var announced func(context.Context) ([][]byte, error)
	if s.Stage.Together {
		announced = control.Expect[[][]byte](s.Rank.Group, master.AgreedKey(node, turn))
	}
	mine = slices.Clone(mine)
	answered := s.Master.Post(master.Agree{Node: node, Turn: turn, Value: mine})
	return func(ctx context.Context) (values [][]byte, err error) {
		if announced != nil {
			values, err = announced(ctx)
		} else {
			var answer master.Answer
			answer, err = answered(ctx)
			values, u.agreed[node], u.gave[node] = answer.Values, answer.Values, mine
		}
		values = slices.Clone(values) // they are shared, and the filter may change its own
		for i := range values {
			values[i] = slices.Clone(values[i])
		}
		return values, err
	}
}

// explain says where a failure of the unit happened.
func (u *unit) explain(err error) error {
	failure, ok := errors.AsType[*run.Failure](err)
	if !ok {
		return err
	}
	attempt := 0
	if last, ok := errors.AsType[lastAttempt](failure.Err); ok {
		attempt, failure = last.number, &run.Failure{Culprit: run.Culprit{Label: last.node.Label(), Node: last.node.ID}, Err: failure.Err}
	} else if failure.Node != plan.None && u.Graph.Nodes[failure.Node].Limits.ByUnit {
		attempt = u.task.Failures[failure.Node] + 1
	}
	return fmt.Errorf("%s: %w", u.describe(failure.Culprit, attempt), failure.Err)
}

// describe begins the message for a failure. attempt is 0 for one that is no attempt's.
func (u *unit) describe(who run.Culprit, attempt int) string {
	text := who.Label
	if attempt > 0 {
		text += fmt.Sprintf(", attempt %d of %d", attempt, u.Graph.Nodes[who.Node].Limits.Retries+1)
	}
	if u.stage.Stage.Together || u.Chain.Fixed { // otherwise its number would mean nothing to the user
		text += fmt.Sprint(", instance ", u.span.From)
	}
	return text + ", " + u.stage.Rank.Place()
}

// placeOf returns nil unless a node is to blame for an error.
func (u *unit) placeOf(err error) *master.Place {
	if failure, ok := errors.AsType[*run.Failure](err); ok && failure.Node != plan.None {
		return &master.Place{Node: failure.Node, Slot: u.slot.instance, Span: u.span}
	}
	return nil
}

func (u *unit) heedSignals() error {
	if !slices.ContainsFunc(u.Chain.Nodes, func(n int) bool { return u.Graph.Nodes[n].Program }) {
		return nil
	}
	return u.stage.Interrupt.AfterPrograms()
}

// ended ends the streams of other jobs that are attached to the unit's ports.
func (u *unit) ended() {
	if door := u.stage.Sources.Door; door != nil {
		door.Ended(u.Chain.ID)
	}
}

// resultOf starts the journal's entry for a unit that has ended.
func (u *unit) resultOf(result run.Result, took time.Duration) *journal.Unit {
	if u.Loop != nil {
		u.stage.Gauges.loopEnded(u.Graph.Loops[u.Chain.Loop].Name, result.Supersteps)
		return &journal.Unit{Span: journal.Span{To: int64(result.Supersteps)}, Last: true}
	}
	if u.Epochs != nil {
		return &journal.Unit{Last: true}
	}
	done := &journal.Unit{Span: u.span, Seconds: took.Seconds(), Agreed: u.agreed, Gave: u.gave, Keys: u.keys}
	if u.Graph.Nodes[u.Chain.Nodes[0]].IsInput() {
		done.Read = result.Emitted
	}
	return done
}

func (u *unit) outputs() []output { return []output{u.live, u.stored, u.parts, u.aside} }

// commit makes all that the unit has done so far count.
func (u *unit) commit(ctx context.Context, done *journal.Unit) error {
	s := u.stage
	for _, out := range u.outputs() {
		if err := out.Commit(done); err != nil {
			return s.Rank.Blame(err)
		}
	}
	if err := s.Sources.FlushBad(ctx); err != nil || !s.Stage.Saved {
		return err
	}
	done.Counters, done.Failed = u.counters.take(), u.takeFailed()
	event := master.Done{Unit: done}
	select {
	case <-s.Rank.Group.Draining():
		event.Draining = true
	default:
	}
	if u.Epochs != nil {
		done.Number = s.Sources.Numbered()
	}
	_, err := s.Master.Ask(ctx, event)
	return err
}

// takeFailed returns the counts of failed records, and sets them back to zero.
func (u *unit) takeFailed() map[int]int64 {
	failed := maps.Clone(u.failed)
	clear(u.failed)
	return failed
}

// discard drops whatever has not been committed.
func (u *unit) discard() {
	for _, out := range u.outputs() {
		out.Discard()
	}
	for name, n := range u.counters.take() { // those that no journal has
		u.stage.Gauges.counters.add(name, n)
	}
}
