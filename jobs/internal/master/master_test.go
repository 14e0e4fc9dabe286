package master_test

import (
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	_ "github.com/watershed-hpc/watershed/filters/aggregate"
	_ "github.com/watershed-hpc/watershed/filters/order"
	_ "github.com/watershed-hpc/watershed/filters/text"
	"github.com/watershed-hpc/watershed/jobs/internal/journal"
	"github.com/watershed-hpc/watershed/jobs/internal/master"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/shuffle"
	"github.com/watershed-hpc/watershed/jobs/internal/split"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams/files"
	"github.com/watershed-hpc/watershed/streams/format"
)

// The job has a shuffle, a loop, an agreement and a range link. It is only planned.
const jobText = `
filters.split = {use = "words"}
filters.spin = {use = "spin"}
filters.add = {use = "sum"}
filters.order = {use = "sort"}
streams.lines = {read = "in", to = "split"}
streams.words = {from = "split", to = "spin.in"}
streams.again = {from = "spin.again", to = "spin.back", feedback = true}
streams.pairs = {from = "spin.out", to = "add", combine = false}
streams.counts = {from = "add", to = "order"}
streams.sorted = {from = "order", write = "out"}
`

const supersteps = 5

func init() {
	filters.Register("spin", "For tests.", struct{}{}, func(struct{}) (filters.Spec, error) {
		return filters.Spec{
			In: []filters.Port{{Name: "in", Policy: "labeled"}, {Name: "back", Policy: "labeled"}}, Out: []string{"again", "out"}, Iterates: true, Saves: true,
			Start: func(*filters.Context) (filters.Filter, error) { return filters.Filter{}, nil },
		}, nil
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A simulation is a job that is run again and again on fake workers, by a clock
// of its own. A fake unit writes one file, whose name no other has.
type simulation struct {
	*testing.T
	*rand.Rand
	job       *topology.Job
	axes      []int64
	instances map[string]int

	journal []journal.Entry
	durable int                 // entries
	damaged map[string]bool     // files
	readBy  map[string][]string // what the unit that wrote a file had as input
	files   int

	// One run's.
	plan     *plan.Plan
	master   *master.Master
	state    *journal.State
	now      time.Duration
	agenda   agenda
	waiting  map[master.Ticket]func(master.Answer)
	events   int
	failAt   int // the event at which a unit fails,
	killAt   int // and at which the run is killed
	over     bool
	regroups int
}

type appointment struct {
	at time.Duration
	do func()
}

type agenda []appointment

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].at < a[j].at }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)        { *a = append(*a, x.(appointment)) }
func (a *agenda) Pop() (x any)      { x, *a = (*a)[len(*a)-1], (*a)[:len(*a)-1]; return x }

// within does something at a random time from now.
func (s *simulation) within(most time.Duration, do func()) {
	heap.Push(&s.agenda, appointment{s.now + time.Duration(s.Int64N(int64(most))), do})
}

func (s *simulation) send(e master.Event, then func(master.Answer)) {
	s.within(time.Millisecond, func() {
		if s.events++; s.events == s.failAt {
			e = master.Failure(errors.New("broken"))
		}
		s.over = s.events == s.killAt
		s.waiting[master.Ticket(s.events)] = then
		s.obey(s.master.Handle(s.now, master.Ticket(s.events), e))
	})
}

func ignore(master.Answer) {}

func (s *simulation) obey(commands []master.Command) {
	reply := func(t master.Ticket, a master.Answer) {
		then := s.waiting[t]
		if delete(s.waiting, t); then == nil {
			s.Fatalf("ticket %d is answered twice", t)
		}
		if !s.over {
			then(a)
		}
	}
	for _, command := range commands {
		switch c := command.(type) {
		case master.Reply:
			reply(c.Ticket, c.Answer)
		case master.ReplyWhenDurable:
			s.durable = len(s.journal)
			reply(master.Ticket(c), master.Answer{})
		case master.Record:
			s.journal = append(s.journal, c.Entry)
		case master.Cut:
			s.within(time.Second, func() { s.obey(s.master.Handle(s.now, 0, master.Bounded{Cut: c})) })
		case master.Fail:
			if s.over = true; c.Cause.Error() != "broken" {
				s.Fatal(c.Cause)
			}
		}
	}
}

// run returns the parts of the output, unless the run has been cut short.
func (s *simulation) run(number, ranks int) (parts []journal.File, finished bool) {
	world := plan.World{Launched: true, Stored: true, Instances: s.instances}
	for rank := range ranks {
		world.Hosts, world.Slots, world.Memory = append(world.Hosts, fmt.Sprint(rank/100)), append(world.Slots, 1), append(world.Memory, 1<<30)
	}
	s.plan = must(plan.Make(s.job, world))
	sources, read := []format.Source{{File: files.File{Size: 1 << 30}}}, s.job.Stream("lines").Read
	if s.axes == nil {
		s.axes, s.instances = s.plan.Axes([]int64{split.Length(read, sources)}, 0), map[string]int{"spin": ranks}
	}
	for id, axis := range s.axes {
		s.plan.Chains[id].Axis = axis
	}
	// A kill loses any of the entries that were not yet durable, from the last back.
	s.journal = s.journal[:s.durable+s.IntN(len(s.journal)-s.durable+1)]
	s.state, s.durable = new(journal.State), len(s.journal)
	for i := range s.journal {
		s.state.Apply(&s.journal[i])
	}
	s.master = master.New(master.Config{Plan: s.plan, State: s.state, Run: fmt.Sprint(number), Reads: []*split.Sharing{split.Share(s.plan, s.job, s.plan.Reads[0], sources)}})
	s.now, s.agenda, s.waiting, s.events, s.over = 0, nil, map[master.Ticket]func(master.Answer){}, 0, false
	for {
		step, commands := s.master.Next(s.now)
		if s.obey(commands); step.Last {
			return step.Adopt[0], true
		}
		s.begin(step, ranks)
		for len(s.agenda) > 0 && !s.over {
			next := heap.Pop(&s.agenda).(appointment)
			s.now = next.at
			next.do()
		}
		if s.over {
			return nil, false
		}
		if len(s.waiting) > 0 {
			s.Fatalf("step %d hangs: %d events have no answer", step.Kind, len(s.waiting))
		}
	}
}

func (s *simulation) begin(step master.Step, ranks int) {
	switch step.Kind {
	case master.Verifying:
		for _, f := range step.Verify {
			if s.damaged[f.Name] {
				s.send(master.Damaged{Name: f.Name}, ignore)
			}
		}
	case master.Sampling:
		for range ranks {
			s.send(master.Sampled{Pool: step.Sample.Pool}, ignore)
		}
	case master.Regrouping: // the name of the result stands for all that went into it
		s.regroups++
		s.send(master.Regrouped{Segments: []shuffle.Segment{{Name: "regrouped " + digest(step.Regroup.Segments)}}}, ignore)
	case master.Running:
		chain := s.plan.Chains[step.Run.Stage.ID]
		var inputs []string
		for _, link := range chain.Inputs {
			if segments := step.Run.Inputs[link]; len(segments) == 1 && segments[0].Size == 0 {
				inputs = append(inputs, segments[0].Name[len("regrouped "):])
			} else if s.plan.Links[link].Stored {
				inputs = append(inputs, digest(segments))
			}
		}
		if step.Run.Stage.Together {
			s.superstep(chain, step.Run.Superstep, inputs)
			return
		}
		recorded := s.state.Stage(chain.ID)
		for range chain.Ranks {
			s.slot(chain, master.WantUnit{}, inputs, recorded)
		}
	}
}

func digest(segments []shuffle.Segment) string {
	var names []byte
	for _, s := range segments {
		names = append(append(names, s.Name...), ' ')
	}
	return journal.Digest(names)
}

func (s *simulation) newFile(chain *plan.Chain, from int64, inputs []string) []journal.File {
	s.files++
	f := journal.File{Name: fmt.Sprint(s.files), Size: 1 << 20, Chain: chain.ID, Instance: from}
	if s.readBy[f.Name] = inputs; len(chain.Outputs) == 0 {
		f.Output, f.Records = "sorted", 1
	}
	return []journal.File{f}
}

// valueIn is what a unit of the filter add hands to Agree: a few points have one.
func valueIn(span journal.Span) []byte {
	if at := (span.To - 1) / 10_000 * 10_000; at >= span.From {
		return fmt.Append(nil, at/20_000)
	}
	return nil
}

func (s *simulation) slot(chain *plan.Chain, want master.WantUnit, inputs []string, recorded []*journal.Unit) {
	s.send(want, func(a master.Answer) {
		span := a.Span
		if span.From == span.To {
			return
		}
		i, _ := slices.BinarySearchFunc(recorded, span.From, func(u *journal.Unit, from int64) int { return int(u.To - 1 - from) })
		if i < len(recorded) && recorded[i].From < span.To && (recorded[i].Agreed == nil || recorded[i].Span != span) {
			s.Fatalf("%v of chain %d is handed out, though %v is recorded", span, chain.ID, recorded[i].Span)
		}
		u, took := &journal.Unit{Span: span, Files: s.newFile(chain, span.From, inputs)}, time.Duration(1+s.IntN(100))*time.Millisecond
		end := func() {
			s.within(time.Second, func() { s.send(master.Done{Unit: u}, ignore) }) // its files take a while to reach the disk
			s.slot(chain, master.WantUnit{Last: span, Took: took}, inputs, recorded)
		}
		s.within(took, func() {
			node := s.plan.FilterNode("add")
			if node.Chain != chain.ID {
				end()
				return
			}
			s.send(master.Agree{Node: node.ID, Value: valueIn(span)}, func(a master.Answer) {
				u.Agreed = map[int][][]byte{node.ID: a.Values}
				end()
			})
		})
	})
}

// superstep has each unit add 1 to a total, and saves the loop when the master wants that.
func (s *simulation) superstep(chain *plan.Chain, n int, inputs []string) {
	units := len(chain.Ranks)
	all := func(event func(instance int) master.Event, then func()) {
		left := units
		for i := range units {
			s.send(event(i), func(master.Answer) {
				if left--; left == 0 {
					s.within(5*time.Second, then)
				}
			})
		}
	}
	s.send(master.WantTotals{At: master.Superstep{N: n - 1}}, func(a master.Answer) {
		if n > 0 && a.Totals["units"] != float64(units) {
			s.Fatalf("superstep %d begins with the totals %v", n, a.Totals)
		}
	})
	all(func(int) master.Event {
		return master.Add{At: master.Superstep{N: n}, Values: map[string]float64{"units": 1}}
	}, func() {
		last := n+1 == supersteps
		next := func() {
			if !last {
				s.superstep(chain, n+1, inputs)
			}
		}
		if !last && !s.master.WantsSave(s.now) {
			next()
			return
		}
		all(func(i int) master.Event {
			u := &journal.Unit{Span: journal.Span{To: int64(n + 1)}, Last: last, Files: s.newFile(chain, int64(i), inputs)}
			if !last {
				u.State = s.newFile(chain, int64(i), nil)
			}
			return master.Done{Unit: u}
		}, next)
	})
}

// check holds the final journal against what the fake units really read and were told.
func (s *simulation) check(parts []journal.File) {
	for _, stage := range s.plan.Stages {
		chain, at := s.plan.Chains[stage.ID], int64(0)
		var inputs []string
		for _, id := range chain.Inputs {
			if l := s.plan.Links[id]; l.Stored {
				inputs = append(inputs, digest(shuffle.Segments(s.plan, l, s.state.Stage(l.From))))
			}
		}
		for _, u := range s.state.Stage(stage.ID) {
			if u.From != at {
				s.Fatalf("stage %d goes from %d to %d", stage.ID, at, u.From)
			}
			at = u.To
			for _, f := range u.Files {
				if s.damaged[f.Name] || !slices.Equal(s.readBy[f.Name], inputs) {
					s.Fatalf("unit %v of stage %d is damaged, or has read from units that were replaced", u.Span, stage.ID)
				}
			}
			for _, values := range u.Agreed {
				if want := fmt.Sprint(chain.Axis / 20_000); string(values[len(values)-1]) != want || len(values) != int(chain.Axis/20_000)+1 {
					s.Fatalf("unit %v went by the values %q", u.Span, values)
				}
			}
		}
		if end := map[bool]int64{false: chain.Axis, true: supersteps}[stage.Together]; at != end {
			s.Fatalf("stage %d ends at %d of %d", stage.ID, at, end)
		}
	}
	if last := s.state.Stage(len(s.plan.Chains) - 1); len(parts) != len(last) {
		s.Fatalf("%d units give %d parts", len(last), len(parts))
	}
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	job := must(topology.Parse(&topology.Source{Name: "job.toml", Dir: "/", WorkDir: "/", Text: []byte(jobText)}))
	return &simulation{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), job: job, damaged: map[string]bool{}, readBy: map[string][]string{}}
}

// survive cuts several runs short, each in a random way, and lets the last one finish.
func (s *simulation) survive(ranks, cuts int) {
	for number := 0; ; number++ {
		if s.failAt, s.killAt = 0, 0; number < cuts {
			*[]*int{&s.failAt, &s.killAt}[s.IntN(2)] = 1 + s.IntN(25*ranks)
		}
		if parts, finished := s.run(number, ranks-number%2*s.IntN(ranks/2)); finished {
			s.check(parts)
			return
		}
		if units := s.state.Units; len(units) > 0 && s.IntN(3) == 0 {
			s.damaged[units[s.IntN(len(units))].Files[0].Name] = true
		}
	}
}

func TestTenThousandWorkersUnderFailures(t *testing.T) {
	s := newSimulation(t, 1)
	if s.survive(10_000, 4); s.regroups == 0 {
		t.Error("nothing was regrouped")
	}
}

func TestManyHistoriesOfFailure(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { newSimulation(t, seed).survive(2+int(seed%20), 8) })
	}
}

func TestEventsAndJournalGrowWithTheWorkers(t *testing.T) {
	cost := func(ranks int) (events, bytes int) {
		s := newSimulation(t, 2)
		s.survive(ranks, 0)
		return s.events, len(must(json.Marshal(s.journal)))
	}
	const few, many = 100, 10_000
	fewEvents, fewBytes := cost(few)
	manyEvents, manyBytes := cost(many)
	t.Logf("%d workers: %d events, %d bytes of journal; %d workers: %d and %d", few, fewEvents, fewBytes, many, manyEvents, manyBytes)
	if growth := many * bits.Len(many) / (few * bits.Len(few)); manyEvents > growth*fewEvents || manyBytes > growth*fewBytes {
		t.Errorf("they grow by more than a factor of %d", growth)
	}
}
