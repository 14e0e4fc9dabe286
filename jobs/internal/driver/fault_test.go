package driver_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/driver"
	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
	"github.com/watershed-hpc/watershed/streams"
)

type faultOptions struct {
	Hook string `option:"hook"`
	How  string `option:"how"`
}

// unclosed has the Context of each faulty instance that awaits its Close.
var unclosed sync.Map

func init() {
	filters.Register("faulty", "Instance 1 fails.", faultOptions{}, func(o faultOptions) (filters.Spec, error) {
		return filters.Spec{In: oneIn, Out: oneOut, Start: o.start}, nil
	})
}

func (o faultOptions) start(c *filters.Context) (filters.Filter, error) {
	in := func(hook string) error {
		switch {
		case hook != o.Hook || c.Instance != 1:
			return nil
		case o.How == "panic":
			panic("broken")
		case o.How == "Goexit":
			runtime.Goexit()
		}
		return errors.New("broken")
	}
	if err := in("Start"); err != nil {
		return filters.Filter{}, err
	}
	unclosed.Store(c, nil)
	return filters.Filter{
		Process: func(_ int, b *streams.Batch) error {
			return errors.Join(in("Process"), c.Out[0].Send(b))
		},
		InputHalted: func(int) error { return in("InputHalted") },
		Finish:      func() error { return in("Finish") },
		Close: func() error {
			unclosed.Delete(c)
			return in("Close")
		},
	}, nil
}

const faultJob = `
	filters.source = {use = "series", n = 3000, keys = 50}
	filters.before = {use = "%s"}
	filters.bad = {use = "faulty", hook = %q, how = %q}
	filters.after = {use = "sort"}
	streams.a = {from = "source", to = "before", policy = "round-robin"}
	streams.b = {from = "before", to = "bad"}
	streams.c = {from = "bad", to = "after"}
	streams.d = {from = "after", write = "${job_dir}/out"}`

func wantFailure(t *testing.T, job string, w jobtest.World, status int, message string) {
	t.Helper()
	d := jobtest.NewDir(t, "job.toml", job)
	w.Ranks, w.Hosts, w.MaxFrame = 3, 3, 128
	d.Run(w).Want(status, message)
	jobtest.SameLines(t, "the folder", d.Names(), []string{"job.toml"})
}

func TestAFaultInAnyHookFailsTheJobAndClosesEveryInstance(t *testing.T) {
	t.Cleanup(func() {
		for c := range unclosed.Range {
			t.Errorf("instance %d was not closed", c.(*filters.Context).Instance)
		}
	})
	for _, hook := range []string{"Start", "Process", "InputHalted", "Finish", "Close"} {
		for how, cause := range map[string]string{"error": "broken\n", "panic": "panic: broken\n", "Goexit": "it ended its goroutine"} {
			for _, before := range []string{"tag", "head"} {
				if hook == "Process" && before == "head" { // only its first instance emits
					continue
				}
				t.Run(hook+"/"+how+"/"+before, func(t *testing.T) {
					t.Parallel()
					wantFailure(t, fmt.Sprintf(faultJob, before, hook, how), jobtest.World{}, 1, `filter "bad", instance 1, rank 1 on n1: `+cause)
				})
			}
		}
	}
}

type brokenSender struct{ streams.Sender }

func (brokenSender) Send(int, []byte) error { return errors.New("broken") }

// breakTransport changes how the transport of rank 2 opens.
func breakTransport(change func(streams.Sender, streams.Deliverer) (streams.Sender, error)) jobtest.World {
	return jobtest.World{Prepare: func(r *driver.Rank) {
		if open := r.Transports["mpi"].Open; r.World.Rank() == 2 {
			r.Transports = map[string]streams.Transport{"mpi": {Open: func(ctx context.Context, peers streams.Peers, to streams.Deliverer) (streams.Sender, error) {
				sender, err := open(ctx, peers, to)
				if err != nil {
					return nil, err
				}
				return change(sender, to)
			}}}
		}
	}}
}

func TestAFaultInATransportFailsTheJob(t *testing.T) {
	t.Parallel()
	job := fmt.Sprintf(faultJob, "tag", "", "")
	wantFailure(t, job, breakTransport(func(s streams.Sender, _ streams.Deliverer) (streams.Sender, error) {
		return nil, errors.Join(errors.New("broken"), s.Close())
	}), 2, `transport "mpi", rank 2 on n2: broken`)
	wantFailure(t, job, breakTransport(func(s streams.Sender, _ streams.Deliverer) (streams.Sender, error) {
		return brokenSender{s}, nil
	}), 1, "by mpi: broken")
	wantFailure(t, job, breakTransport(func(s streams.Sender, to streams.Deliverer) (streams.Sender, error) {
		to.Fail(errors.New("broken"))
		return s, nil
	}), 1, "rank 2 on n2: broken")
}
