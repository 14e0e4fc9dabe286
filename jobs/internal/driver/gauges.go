package driver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/report"
	"github.com/watershed-hpc/watershed/jobs/internal/run"
)

// gauges measure where a rank's time goes.
type gauges struct {
	seats      []seat
	inputBytes atomic.Int64
	handedIn   atomic.Bool

	mu       sync.Mutex
	began    time.Time       // zero until the work starts
	timeline report.Timeline // kept only for --report
	work     *report.Work    // rank 0: the sum, which with the job's stats is guarded by mu
}

// A seat is an instance of a chain on this rank, in which units run one at a time.
type seat struct {
	chain    *plan.Chain
	instance int
	clock    *run.Clock
}

// A rankFigures is what one rank hands in. It is empty if it already has.
type rankFigures struct {
	Stats    *report.Stats
	Readings *report.Readings
}

// figuresWait is how long a failed job waits for a rank's figures to arrive.
const figuresWait = 10 * time.Second

func (j *job) setUpGauges() {
	for _, chain := range j.plan.Chains {
		var links []int
		for _, l := range chain.Outputs {
			links = append(links, l.ID)
		}
		for _, instance := range j.instancesHere(chain) {
			j.gauges.seats = append(j.gauges.seats, seat{chain, instance, run.NewClock(&chain.Chain, links)})
		}
	}
}

// clock is nil for a number that is no instance on this rank.
func (j *job) clock(chain *plan.Chain, instance int) *run.Clock {
	for _, s := range j.gauges.seats {
		if s.chain == chain && s.instance == instance {
			return s.clock
		}
	}
	return nil
}

// beginGauges notes, under mu, that the work has begun. A rank that has none may
// hand in its figures before rank 0 has got that far.
func (j *job) beginGauges() {
	if g := &j.gauges; g.began.IsZero() {
		if g.began = time.Now(); j.master() {
			g.work = j.newWork()
		}
	}
}

// startGauges is called on all ranks as the work begins, and stop as it ends.
func (j *job) startGauges() (stop func()) {
	if j.manifest.Finished {
		return func() {}
	}
	g := &j.gauges
	g.mu.Lock()
	j.beginGauges()
	g.mu.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	if j.options.Report != "" {
		running.Go(func() { j.keepTimeline(ctx) })
	}
	moments := j.carryProgress()
	if j.master() && !j.options.Quiet {
		running.Go(func() { j.showProgress(ctx, moments) })
	}
	return func() {
		j.council.Carry(nil)
		cancel()
		running.Wait()
		if j.master() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.work.Seconds = time.Since(g.began).Seconds()
		}
	}
}

func (j *job) keepTimeline(ctx context.Context) {
	g := &j.gauges
	for ctx.Err() == nil {
		g.mu.Lock()
		g.read(true)
		next := g.timeline.Next()
		g.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(next):
		}
	}
}

// read reads all clocks, under mu.
func (g *gauges) read(intoTimeline bool) (instances []report.Instance) {
	at := time.Since(g.began)
	for _, s := range g.seats {
		starved, steps := s.clock.Read()
		in := report.Instance{Chain: s.chain.ID, Number: s.instance, Starved: starved.Seconds()}
		for _, step := range steps {
			in.Steps = append(in.Steps, report.Spent{Busy: step.Busy.Seconds(), Blocked: step.Blocked.Seconds(), Records: step.Records})
		}
		instances = append(instances, in)
	}
	if intoTimeline {
		g.timeline.Sample(at, instances, residentMemory())
	}
	return instances
}

// lastFigures are this rank's figures the first time, and empty after that.
func (j *job) lastFigures() rankFigures {
	g := &j.gauges
	if g.handedIn.Swap(true) {
		return rankFigures{}
	}
	s, me := j.figures(), j.World.Rank()
	s.InputBytes = g.inputBytes.Load()
	names, groups := report.GroupHosts(j.world.Hosts)
	r := &report.Readings{Rank: me, Host: groups[me], Sent: make([]int64, len(names))}
	for rank, host := range j.world.Hosts {
		if rank != me {
			r.Sent[groups[rank]] += j.hub.SentTo(rank)
		}
		if host != j.world.Hosts[me] {
			s.BytesBetweenHosts += j.hub.SentTo(rank)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	r.Instances = g.read(j.options.Report != "")
	r.Timeline, g.timeline = g.timeline, report.Timeline{}
	return rankFigures{s, r}
}

func (j *job) handInFigures(ctx context.Context) error {
	_, err := handIn.Ask(ctx, j.council, j.lastFigures())
	return err
}

// takeFigures adds a rank's figures to the job's.
func (j *job) takeFigures(f rankFigures) {
	j.gauges.mu.Lock()
	defer j.gauges.mu.Unlock()
	if f.Stats != nil {
		j.beginGauges()
		j.stats.Add(f.Stats)
		j.gauges.work.Add(f.Readings)
	}
}

// salvageFigures gets the figures of a failed job to rank 0, for its report.
func (j *job) salvageFigures() {
	if j.gauges.began.IsZero() {
		return
	}
	_ = j.council.Phase(nil, func(ctx context.Context) error { // the page says if some are missing
		if j.options.Report != "" {
			ctx, cancel := context.WithTimeout(ctx, figuresWait)
			defer cancel()
			_ = j.handInFigures(ctx)
		}
		return nil
	})
}

// newWork names the steps of each chain, in the order of its clocks.
func (j *job) newWork() *report.Work {
	w := &report.Work{Slots: j.world.SlotCount(), Continuous: j.plan.Job.Continuous}
	w.Hosts, _ = report.GroupHosts(j.world.Hosts)
	chains := make([]report.Chain, len(j.plan.Chains))
	for id, chain := range j.plan.Chains {
		c := &chains[id]
		c.Instances = len(chain.Ranks)
		for _, n := range chain.Nodes {
			c.Steps = append(c.Steps, j.stepOf(n))
		}
		for _, l := range chain.Outputs {
			s := &report.Step{Name: l.Stream, Kind: report.Sending, Label: fmt.Sprintf("sending on stream %q", l.Stream), Stored: j.plan.Stored(l)}
			if l.Near != "" || l.Far != "" {
				s.Remote = &chains[l.To.ID]
			}
			c.Steps = append(c.Steps, s)
		}
		receiving := &report.Step{Kind: report.Receiving}
		for i, in := range chain.Inputs {
			l := j.plan.Links[in.Link]
			c.Keyed = c.Keyed || l.Keyed()
			if receiving.Label = fmt.Sprintf("receiving stream %q", l.Stream); i > 0 {
				receiving.Label += " and others"
			}
			receiving.Name, receiving.Stored = l.Stream, j.plan.Stored(l)
		}
		c.Steps = append(c.Steps, receiving)
		w.AddChain(c)
	}
	return w
}

func (j *job) stepOf(n *run.Node) *report.Step {
	s := &report.Step{Name: n.Name, Kind: report.Coding, Label: n.Label}
	switch has := func(f plan.File) bool { return f.Node == n }; {
	case slices.ContainsFunc(j.plan.Reads, has):
		s.Kind, s.Label = report.Reading, "input "+n.Label
	case slices.ContainsFunc(j.plan.Writes, has):
		s.Kind, s.Label = report.Writing, "output "+n.Label
	}
	for _, f := range j.plan.Job.Filters {
		if j.plan.Filters[f.Name].Node == n {
			s.Kind, s.Program = report.Filtering, f.Spec.Files != nil
		}
	}
	return s
}
