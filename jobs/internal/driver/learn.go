package driver

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/checkpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/control"
	"github.com/watershed-hpc/watershed/jobs/internal/endpoint"
	"github.com/watershed-hpc/watershed/jobs/internal/identity"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
	"github.com/watershed-hpc/watershed/streams/column"
)

// A sample is a run, on rank 0 alone, of all that leads to a filter, which ends
// when that has shown the columns of its rows.
type sample struct {
	filter string
	limit  int // of records from each read, or 0
	survey endpoint.Survey
	ports  map[int][]column.Field
	enough bool
}

// look fits the job to its input, and to the columns that it needs and nobody has
// declared. It returns those as a checkpoint keeps them, so that they are sampled once.
func (j *job) look(ctx context.Context) (survey *endpoint.Survey, learnt map[string][]column.Field, err error) {
	if j.options.survey != nil {
		return j.options.survey, nil, nil
	}
	if survey = endpoint.Look(ctx, j.manifest.Source, j.topology); survey.Err == nil && len(survey.Job.Unlearnt) > 0 {
		learnt, err = j.learn(ctx, survey)
	}
	return survey, learnt, err
}

func (j *job) learn(ctx context.Context, survey *endpoint.Survey) (learnt map[string][]column.Field, err error) {
	src, saved := j.manifest.Source, checkpoint.Learnt(j.options.Checkpoint)
	for learnt, src.Learnt = map[string][]column.Field{}, map[string][]column.Field{}; len(survey.Job.Unlearnt) > 0; {
		job := survey.Job
		filter := job.Filters[slices.IndexFunc(job.Filters, func(f *topology.Filter) bool {
			return slices.ContainsFunc(job.Unlearnt, func(e topology.End) bool { return e.Filter == f })
		})]
		digest, err := identity.Upstream(job, filter)
		if err != nil {
			return nil, err
		}
		var s *sample
		for _, end := range job.Unlearnt {
			key := end.Name() + " " + digest
			columns, found := saved[key]
			if end.Filter != filter {
				continue
			} else if !found && s == nil {
				if s, err = j.sample(ctx, survey, filter); err != nil {
					return nil, err
				}
			}
			if !found {
				columns = s.columns(end.Port)
			}
			learnt[key], src.Learnt[end.Name()] = columns, columns
		}
		if survey.Job, err = topology.Parse(src); err != nil {
			return nil, err
		}
	}
	return learnt, nil
}

// columns gives a port without rows those of the other, as they are the same rows divided.
func (s *sample) columns(port int) []column.Field {
	columns, found := s.ports[port]
	if !found {
		columns = s.ports[1-port]
	}
	return append([]column.Field{}, columns...)
}

func (j *job) sample(ctx context.Context, survey *endpoint.Survey, filter *topology.Filter) (*sample, error) {
	upstream, feeding := survey.Job.Upstream(filter)
	for _, s := range feeding {
		if s.Read != nil && j.manifest.Source.Inputs[s.Name].Size == 0 {
			return nil, fmt.Errorf("%s: set types: its columns are needed, and cannot be learnt ahead since stream %q can be read only once", filter.Place, s.Name)
		}
	}
	var programs []string
	for _, f := range upstream {
		if f.Spec.Program {
			programs = append(programs, fmt.Sprintf("%q", f.Name))
		}
	}
	j.say(fmt.Sprintf("learning the columns of %q: the first records go through %s once more for that; declare its types to skip this", filter.Name, strings.Join(programs, ", ")))
	reminder := time.AfterFunc(30*time.Second, func() {
		j.say(fmt.Sprintf("still learning the columns of %q, on one core; with types the job would start at once", filter.Name))
	})
	defer reminder.Stop()

	// Where a filter waits for all its input, the reads must be cut short.
	limits := []int{100, 1000, 10_000, 1_000_000, 0}
	if survey.Job.Streamed(filter) {
		limits = []int{0}
	}
	var s *sample
	for _, limit := range limits {
		s = &sample{filter: filter.Name, limit: limit, survey: *survey, ports: map[int][]column.Field{}}
		started := time.Now()
		if err := j.runSample(ctx, s); err != nil {
			return nil, err
		}
		if worthMore := limit < 10_000 && !s.enough && time.Since(started) < time.Second; len(s.ports) > 0 && !worthMore {
			break
		}
	}
	return s, nil
}

func (j *job) runSample(ctx context.Context, s *sample) (err error) {
	if s.survey.Job, err = topology.Parse(j.manifest.Source); err != nil {
		return err
	}
	me := j.Me
	s.survey.Job.MakeSample(s.filter, s.limit, me.Slots, len(me.GPUs) > 0, func(port int, columns []column.Field, enough bool) {
		s.ports[port], s.enough = columns, s.enough || enough
	})
	// One core for each program is what most runs have, which can then take it over.
	me.CPUs, me.Memory, me.Deadline = nil, j.All.Memory[0], time.Time{}
	r := &Rank{World: control.NewWorlds(1)[0], Me: me, Stdout: io.Discard, Stderr: io.Discard, Transports: j.Transports}
	defer r.Close()
	j.kept.Trial = true
	defer j.kept.EndTrial()
	s.survey.Warnings = nil
	o := j.options
	if o.Trial != nil {
		o.Trial.Begin(s.survey.Job)
	}
	return runOn(ctx, r, Options{
		Source: j.manifest.Source, Quiet: true, Memory: o.Memory, MaxRecord: o.MaxRecord, Scratch: o.Scratch, Interface: o.Interface,
		Trial: o.Trial, survey: &s.survey, kept: j.kept,
	}, nil)
}
