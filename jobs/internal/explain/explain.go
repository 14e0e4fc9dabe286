// Package explain describes a plan for a person, as text or as a picture.
package explain

import (
	"fmt"
	"io"

	"github.com/watershed-hpc/watershed/jobs/internal/launch"
	"github.com/watershed-hpc/watershed/jobs/internal/plan"
	"github.com/watershed-hpc/watershed/jobs/internal/topology"
)

// A View says for which launch a plan is made, and how it is shown.
type View struct {
	Ranks  int // 0 for no launcher
	Hosts  int // 0 for this one; otherwise made-up ones like it, with the ranks in blocks
	GPUs   int // on each host; 0 for those of this one
	Format string
	Layer  Layer
	// Stored plans for a run with a checkpoint.
	Stored bool
}

// A subject is a plan with its job.
type subject struct {
	*plan.Plan
	Job *topology.Job
}

// Write writes the plan that a job would have.
func Write(w io.Writer, job *topology.Job, o launch.Options, v View) error {
	world, err := v.world(o)
	if err != nil {
		return err
	}
	if v.Stored {
		world = world.WithCheckpoint(job)
	}
	p, err := plan.Make(job, world)
	if err != nil {
		return err
	}
	switch v.Format {
	case "dot":
		_, err = io.WriteString(w, Picture(p, job, v.Layer).DOT())
	case "svg":
		_, err = io.WriteString(w, Picture(p, job, v.Layer).SVG())
	default:
		err = subject{p, job}.writeText(w, v.Layer)
	}
	return err
}

func (v View) world(o launch.Options) (plan.World, error) {
	world := plan.World{Launched: v.Ranks > 0, MaxRecord: int(o.MaxRecord)}
	me, err := launch.Introduce(o, world.Launched)
	if err != nil {
		return world, err
	}
	if v.GPUs > 0 {
		me.GPUs = nil
	}
	for i := range v.GPUs {
		me.GPUs = append(me.GPUs, plan.GPU{Name: fmt.Sprint(i), Device: fmt.Sprint(i)})
	}
	ranks, hosts := max(v.Ranks, 1), max(v.Hosts, 1)
	world.Hosts, world.Slots, world.Memory, world.GPUs = make([]string, 0, ranks), make([]int, 0, ranks), make([]int64, 0, ranks), make([][]plan.GPU, 0, ranks)
	for host := range hosts {
		name, here := me.Host, (ranks+hosts-1-host)/hosts
		if v.Hosts > 0 {
			name = fmt.Sprint("host", host)
		}
		budget := me.Budget(here)
		for range here {
			world.Hosts, world.Slots, world.Memory = append(world.Hosts, name), append(world.Slots, me.Slots), append(world.Memory, budget)
			world.GPUs = append(world.GPUs, me.GPUs)
		}
	}
	return world, nil
}
