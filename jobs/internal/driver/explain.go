package driver

import (
	"fmt"
	"io"

	"github.com/watershed-hpc/watershed/jobs/internal/plan"
)

// A View says for which launch a plan is made, and how it is shown.
type View struct {
	Ranks  int // 0 for no launcher
	Hosts  int // 0 for this one; otherwise made-up ones like it, with the ranks in blocks
	Format string
	Layer  plan.Layer
}

// Explain writes the plan of a job.
func Explain(w io.Writer, o Options, v View) error {
	job, err := o.Load()
	if err != nil {
		return err
	}
	world, err := v.world(o)
	if err != nil {
		return err
	}
	p, err := plan.Make(job, world)
	if err != nil {
		return err
	}
	switch v.Format {
	case "dot":
		_, err = io.WriteString(w, p.Picture(v.Layer).DOT())
	case "svg":
		_, err = io.WriteString(w, p.Picture(v.Layer).SVG())
	default:
		err = p.WriteText(w, v.Layer)
	}
	return err
}

func (v View) world(o Options) (plan.World, error) {
	world := plan.World{Launched: v.Ranks > 0, Stored: o.Checkpoint != "", MaxRecord: int(o.MaxRecord)}
	me, err := introduce(o, world.Launched)
	if err != nil {
		return world, err
	}
	ranks, hosts := max(v.Ranks, 1), max(v.Hosts, 1)
	for host := range hosts {
		name, here := me.Host, (ranks+hosts-1-host)/hosts
		if v.Hosts > 0 {
			name = fmt.Sprint("host", host)
		}
		budget := me.budget(here)
		for range here {
			world.Hosts, world.Slots, world.Memory = append(world.Hosts, name), append(world.Slots, me.Slots), append(world.Memory, budget)
		}
	}
	return world, nil
}
