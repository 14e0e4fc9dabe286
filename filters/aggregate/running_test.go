package aggregate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	"github.com/watershed-hpc/watershed/streams"
)

// flushing makes a filter flush after every batch, as it may in a continuous job.
func flushing(spec filters.Spec) filters.Spec {
	start := spec.Start
	spec.Start = func(c *filters.Context) (filters.Filter, error) {
		f, err := start(c)
		process := f.Process
		f.Process = func(port int, b *streams.Batch) error {
			if err := process(port, b); err != nil {
				return err
			}
			return f.Flush()
		}
		return f, err
	}
	return spec
}

func TestResultsOnFlush(t *testing.T) {
	in := [][]string{{"a\t2", "a\t4", "a\t3", "b\t0.5", "a\t1"}}
	for _, c := range []struct {
		use               string
		continuous, early bool
		want              string
	}{
		{"sum", true, false, "a=6 a=9 b=0.5 a=10"},
		{"count", true, false, "a=2 a=3 b=1 a=4"},
		{"min", true, false, "a=2 b=0.5 a=1"},
		{"max", true, false, "a=4 b=0.5"},
		{"mean", true, false, "a=3 b=0.5 a=2.5"},
		{"sum", false, false, "a=10"},
		{"sum", true, true, "a=6 a=3 a=1"},
	} {
		spec := flushing(filtertest.Spec(t, c.use, map[string]any{"running": true}))
		r, err := filtertest.Run(t, spec, filtertest.Case{In: in, BatchLen: 2, Setup: func(ctx *filters.Context) { ctx.Continuous, ctx.Early = c.continuous, c.early }})
		got := strings.ReplaceAll(strings.Join(r.Out[0], " "), "\t", "=")
		if !c.continuous || c.early { // a table gives its keys in any order
			got = strings.Join(strings.Fields(strings.Replace(got, "b=0.5", "", 1)), " ")
		}
		if err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestRunningResultsBeyondMemoryFail(t *testing.T) {
	var lines []string
	for i := range 50_000 {
		lines = append(lines, fmt.Sprint(i))
	}
	_, err := filtertest.Run(t, filtertest.Spec(t, "count", map[string]any{"running": true}),
		filtertest.Case{In: [][]string{lines}, BatchLen: 1000, Setup: func(c *filters.Context) { c.Continuous, c.Memory = true, 256<<10 }})
	if err == nil || !strings.Contains(err.Error(), "do not fit in 256 KiB") {
		t.Errorf("got %v", err)
	}
}
