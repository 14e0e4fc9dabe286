package driver

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/control"
	"github.com/watershed-hpc/watershed/jobs/internal/exchange"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/report"
	"github.com/watershed-hpc/watershed/jobs/internal/run"
	"github.com/watershed-hpc/watershed/streams/files"
)

// A job is the state of one run on one rank.
type job struct {
	*Rank
	options    Options
	manifest   manifest
	plan       *plan.Plan
	inputs     []*input
	hub        *exchange.Hub
	units      []*run.Unit
	counters   counters
	continuous atomic.Bool    // a signal drains the job rather than fail it
	supersteps map[string]int // of each loop that has ended

	// Only on rank 0.
	commit  *files.Commit
	stats   *report.Stats
	skipped skipped
	totals  map[superstep]map[string]float64
}

func (j *job) run(ctx context.Context) error {
	err := j.getReady(ctx)
	if err != nil {
		return j.conclude(withStatus(StatusRefused, err))
	}
	err = j.council.Phase(j.hub, j.work)
	j.stats.HaltRounds = j.council.Rounds()
	return j.conclude(withStatus(StatusFailed, err))
}

// getReady does everything that can refuse a job before it has done any work.
func (j *job) getReady(ctx context.Context) error {
	if err := j.onMaster(j.prepare); err != nil {
		return err
	}
	if err := control.Share(j.council, &j.manifest); err != nil {
		return err
	}
	if err := j.council.Phase(nil, j.setUp); err != nil {
		return err
	}
	return j.openTransports(ctx, j.hub, j.plan.Transports(), j.options.Interface)
}

// interrupt acts on a request to stop, which any one rank may get.
func (j *job) interrupt(cause error) {
	if j.continuous.Load() {
		j.council.Drain()
	} else {
		j.council.Fail(j.Me.interrupted(cause))
	}
}

// onMaster is a phase in which only rank 0 has work.
func (j *job) onMaster(work func(context.Context) error) error {
	return j.council.Phase(nil, func(ctx context.Context) error {
		if !j.master() {
			return nil
		}
		return work(ctx)
	})
}

// conclude publishes the output or, after a failure, clears it away. The
// rounds go on meanwhile, and their last verdict is the exit status.
func (j *job) conclude(failure error) error {
	j.council.Shield()
	var commit *files.Commit
	j.console.update(func() { commit, j.onLost = j.commit, nil })
	err := j.onMaster(func(ctx context.Context) error {
		if failure == nil {
			return j.publish(ctx)
		}
		if commit != nil {
			if err := commit.Discard(); err != nil {
				j.console.warn(err.Error())
			}
		}
		return nil
	})
	j.closeTransports()
	if j.ownsProcess {
		_ = files.Close() // all that was written has been closed
	}
	if failure != nil {
		return failure
	}
	return withStatus(StatusFailed, err)
}

func (j *job) publish(ctx context.Context) error {
	var parts []int
	var paths []string
	for _, w := range j.plan.Writes {
		if w.Stream.Write.Path != "-" {
			parts, paths = append(parts, len(w.Chain.Ranks)), append(paths, w.Stream.Write.Path)
		}
	}
	note, err := j.saveSkipped(ctx, len(paths) > 0)
	if err != nil {
		return errors.Join(err, j.commit.Discard())
	}
	if err := j.commit.Publish(ctx, parts); err != nil {
		return err
	}
	s := j.stats
	s.Ranks, s.Hosts = j.World.Size(), j.world.HostCount()
	s.Seconds = time.Since(j.started).Round(time.Millisecond).Seconds()
	if note != "" {
		j.console.warn(note)
	}
	if !j.options.Quiet {
		j.console.say("%s", s.Summary(paths))
	}
	if j.options.Stats != "" {
		if err := s.WriteFile(j.options.Stats); err != nil {
			return fmt.Errorf("the output is complete, but --stats failed: %w", err)
		}
	}
	return nil
}
