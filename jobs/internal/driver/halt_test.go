package driver_test

import (
	"fmt"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

// These are shapes that random graphs reach only now and then.
func TestAwkwardGraphs(t *testing.T) {
	for _, c := range []struct {
		name, job string
		want      []string
	}{
		{"an instance with no input learns that its output is unwanted", `
			filters.source = {use = "series", n = -1, keys = 1}
			filters.middle = {use = "tag"}
			filters.last = {use = "head", n = 5, instances = 1}
			streams.a = {from = "source", to = "middle", policy = "labeled"}
			streams.b = {from = "middle", to = "last"}`,
			[]string{"head\t5"}},
		{"a filter that emits only at its end is stopped too", `
			filters.endless = {use = "series", n = -1, keys = 9}
			filters.short = {use = "series", n = 1, keys = 1}
			filters.middle = {use = "count"}
			filters.last = {use = "late-gate"}
			streams.a = {from = "endless", to = "middle"}
			streams.b = {from = "middle", to = "last.noise"}
			streams.c = {from = "short", to = "last.in"}`,
			[]string{"k0\tf0\t0"}},
		{"a decoder does not gather records for a one-at-a-time port", `
			filters.source = {use = "series", n = 2, keys = 1, instances = 1}
			filters.last = {use = "singly", instances = 1}
			streams.a = {from = "source", to = "last", decoders = [{use = "tag", n = 4}]}`,
			[]string{"k0\tf0\t0/4", "k0\tf1\t1/4"}},
		{"an agreement behind a filter that has halted early", `
			filters.source = {use = "series", n = 5000, keys = 1, instances = 1}
			filters.middle = {use = "head", n = 1}
			filters.last = {use = "greatest"}
			streams.a = {from = "source", to = "middle", policy = "round-robin"}
			streams.b = {from = "middle", to = "last"}`,
			[]string{"head\thalted", "greatest\thead"}},
		{"an agreement behind a decoder that has halted early", `
			filters.source = {use = "series", n = 5000, keys = 1, instances = 1}
			filters.last = {use = "greatest"}
			streams.a = {from = "source", to = "last", decoders = [{use = "head", n = 1}]}`,
			[]string{"head\thalted", "greatest\thead"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := jobtest.NewDir(t, "job.toml", fmt.Sprintln(c.job, "\n", `streams.out = {from = "last", write = "-"}`))
			r := d.Run(jobtest.World{Ranks: 3, Hosts: 2, MaxFrame: 64}).Want(0)
			jobtest.SameLines(t, "output", jobtest.Lines(r.Stdout), c.want)
		})
	}
}

func TestADecoderCannotAgree(t *testing.T) {
	d := jobtest.NewDir(t, "job.toml", `
		filters.source = {use = "series", n = 2, keys = 1}
		filters.last = {use = "tag"}
		streams.a = {from = "source", to = "last", policy = "round-robin", decoders = ["greatest"]}
		streams.b = {from = "source", to = "last", policy = "round-robin", decoders = ["greatest"]}
		streams.out = {from = "last", write = "-"}`)
	d.Run(jobtest.World{Ranks: 3}).Want(1, `decoder "greatest" of stream`, "make it a filter of its own")
}
