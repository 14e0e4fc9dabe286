package driver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/watershed-hpc/watershed/jobs/internal/attach"
	"github.com/watershed-hpc/watershed/jobs/internal/checkpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/dispatch"
	"github.com/watershed-hpc/watershed/jobs/internal/endpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/explain"
	"github.com/watershed-hpc/watershed/jobs/internal/interrupt"
	"github.com/watershed-hpc/watershed/jobs/internal/journal"
	"github.com/watershed-hpc/watershed/jobs/internal/launch"
	"github.com/watershed-hpc/watershed/jobs/internal/master"
	"github.com/watershed-hpc/watershed/jobs/internal/monitor"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/resume"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/jobs/internal/worker"
	"github.com/watershed-hpc/watershed/streams/files"
)

// A manifest is what rank 0 finds out for all: the others read no job file, list
// no folder and make no plan.
type manifest struct {
	Finished bool // a checkpoint says that all is done

	Source     *topology.Source
	Plan       *plan.Plan
	Listing    endpoint.Listing
	Outputs    endpoint.Outputs
	Checkpoint checkpoint.Folder
	Routes     endpoint.Routes
	Token      string // of --listen
}

// prepare is rank 0's work before the run. It touches the output last.
func (j *job) prepare(ctx context.Context) (err error) {
	m, o := &j.manifest, j.options
	if err := o.Check(); err != nil {
		return err
	}
	if m.Source, j.topology, err = o.Load(); err != nil {
		return err
	}
	survey, learnt, err := j.look(ctx)
	if err != nil {
		return err
	}
	if j.topology = survey.Job; o.Trial != nil && o.survey == nil {
		survey.Unfollow(ctx)
		o.Trial.Begin(j.topology)
		j.topology.MakeTrial(o.Trial.Records)
	}
	for _, warning := range slices.Concat(j.topology.Warnings, survey.Warnings) {
		j.Warn(warning)
	}
	if m.Plan, err = j.makePlan(); err != nil {
		return err
	}
	j.monitor.Describe(monitor.Subject{Name: o.jobName(), Job: j.topology, Plan: m.Plan})
	if err := o.checkBeside(endpoint.Paths(j.topology)); err != nil {
		return err
	}

	if err := j.findOthers(ctx); err != nil {
		return err
	}

	if err = errors.Join(survey.Err, survey.Unlisted); err == nil {
		m.Listing, err = survey.List(ctx, m.Plan)
	}
	inputs := survey.Files()
	kept := withJobFile(inputs, m.Source.Name)
	if err = errors.Join(err, j.monitor.CheckFiles(kept, err == nil)); err != nil {
		return err
	}

	keeper, err := resume.Open(ctx, resume.Request{
		Dir: o.Checkpoint, Incremental: o.Incremental, RetryFailed: o.RetryFailed, Quiet: o.Quiet,
		Rank: j.Rank, Source: m.Source, Job: j.topology, Plan: m.Plan, Listing: m.Listing, Inputs: inputs, Learnt: learnt,
	})
	if err != nil {
		return err
	}
	j.held.use(func() { j.held.keeper = keeper })
	j.start, err = keeper.Begin(ctx, func(own endpoint.Own) (err error) {
		m.Outputs, err = j.staging.Stage(ctx, j.topology, kept, o.Overwrite, own)
		return err
	})
	if m.Finished = j.start.Finished; err != nil || m.Finished {
		return err
	}
	m.Plan, m.Checkpoint, m.Listing.Numbered = j.start.Plan, j.start.Folder, int(j.start.Epoch.Number)
	m.Plan.ShareWithReads(m.Listing.Sources)
	return nil
}

func (j *job) makePlan() (*plan.Plan, error) {
	world := j.All
	if j.options.Checkpoint != "" {
		world = world.WithCheckpoint(j.topology)
	}
	p, err := plan.Make(j.topology, world)
	var warnings []string
	if err == nil && j.options.Checkpoint != "" {
		warnings, err = resume.Admit(p, j.topology, j.options.Incremental)
	}
	if err != nil {
		return nil, err
	}
	network := j.options.Interface
	if j.options.Listen != "" { // which uses it
		network = ""
	}
	for _, warning := range append(warnings, explain.Unused(p, j.topology, network)...) {
		j.Warn(warning)
	}
	return p, nil
}

// findOthers sees to the jobs that this one joins, and to those that may join it.
func (j *job) findOthers(ctx context.Context) (err error) {
	m, o := &j.manifest, j.options
	if m.Routes, err = endpoint.FindRoutes(ctx, j.topology, o.Checkpoint != "", o.Listen != "" || o.Trial != nil); err != nil || o.Listen == "" {
		return err
	} else if m.Plan.World.Stored {
		return errors.New("--listen cannot serve a job with --checkpoint unless that is continuous: its units may be run twice, or not at all")
	}
	m.Token = rand.Text()
	return attach.CheckCard(o.Listen)
}

// withJobFile adds the job file to the inputs, which nothing may replace.
func withJobFile(inputs []files.File, name string) []files.File {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return inputs
	}
	return append(slices.Clip(inputs), files.File{Path: name})
}

// setUp checks what only this rank's host can know, and makes its worker.
func (j *job) setUp(ctx context.Context) error {
	m := &j.manifest
	if !j.IsMaster() {
		err := m.Source.Adopt(j.options.Source)
		if err != nil {
			return fmt.Errorf("%s differs from rank 0: %w", j.Place(), err)
		}
		if j.topology, err = topology.Parse(m.Source); err != nil {
			return fmt.Errorf("%s refuses the job that rank 0 accepted (do all run the same build?): %w", j.Place(), err)
		}
	}
	if err := j.checkHost(); err != nil {
		return j.Blame(err)
	}
	if j.LimitHeap(); j.topology.Continuous && !m.Plan.World.Epochs {
		j.interrupt.SetPolicy(interrupt.Drain)
	}
	saved := &checkpoint.Files{Folder: m.Checkpoint, Rank: j.Number()}
	c := worker.Config{
		Rank: j.Rank, Plan: m.Plan, Job: j.topology, Links: worker.Links(m.Plan, j.topology), Files: saved, Kept: j.kept,
		Master: dispatch.Client{Group: j.Group}, Interrupt: j.interrupt,
		Sources: endpoint.NewSources(j.Rank, m.Plan, j.topology, m.Listing),
		Sinks:   &endpoint.Sinks{Job: j.topology, Outputs: m.Outputs, Routes: m.Routes, Stdout: j.Console.Beside(j.Stdout), Files: saved},
	}
	if c.Sources.Routes = m.Routes; j.options.Trial != nil {
		c.Tap = j.options.Trial.Tap
	}
	if j.IsMaster() {
		if err := j.startMaster(ctx, &c); err != nil {
			return err
		}
	}
	j.worker = worker.New(c)
	j.monitor.Describe(monitor.Subject{
		Name: j.options.jobName(), Job: j.topology, Plan: m.Plan, Gauges: j.worker.Gauges,
		InputSize: c.Sources.Size(), Reused: c.Master.Server.Reused, Deadline: j.interrupt.Deadline,
	})
	return nil
}

// startMaster makes rank 0 ready for the events and the bad records of all ranks.
func (j *job) startMaster(ctx context.Context, c *worker.Config) error {
	server := &dispatch.Server{Group: j.Group, Journal: j.held.keeper, Links: c.Links, Warn: j.Warn, Say: j.say, Started: j.Started}
	server.Publish = func(pieces []journal.File) error {
		return j.staging.PublishPieces(context.Background(), j.topology, j.start.Folder, pieces, false)
	}
	server.Serve(master.New(master.Config{Plan: c.Plan, Reads: c.Sources.Sharings(), State: j.start.State, Run: j.start.Run, Every: j.options.CheckpointEvery}))
	c.Master.Server = server
	skipped, err := c.Sources.Collect(j.held.keeper.SureAside(ctx))
	j.held.use(func() { j.held.server, j.held.skipped = server, skipped })
	return err
}

func (j *job) say(text string) {
	if !j.options.Quiet {
		j.Console.EndBar()
		j.Console.Say("%s", text)
	}
}

func (j *job) checkHost() error {
	if saved := j.manifest.Checkpoint; saved.Dir != "" {
		if err := launch.AwaitFile(saved.Path(saved.Mark)); err != nil {
			return fmt.Errorf("this host cannot see --checkpoint %s (choose a file system that all hosts share): %w", saved.Dir, err)
		}
	}
	if err := cmp.Or(j.manifest.Outputs.Visible(), j.topology.LoadKeys()); err != nil {
		return err
	}
	return j.options.makeFolders()
}
