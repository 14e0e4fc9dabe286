package jobs_test

import (
	"fmt"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
	"github.com/watershed-hpc/watershed/streams"
)

// A user's filter may be a built-in one with another Start. This one adds a last record.
func init() {
	wrapped := map[string]map[string]any{
		"sort": nil, "distinct": nil, "grep": {"pattern": "a"}, "select": {"where": "true"}, "exec": {"command": []any{"cat"}},
	}
	for use, options := range wrapped {
		filters.Register("signed-"+use, "Is "+use+", and signs its output.", struct{}{}, func(struct{}) (filters.Spec, error) {
			entry, err := filters.Registry.Lookup(use)
			if err != nil {
				return filters.Spec{}, err
			}
			spec, problems := entry.Build(options)
			if len(problems) > 0 {
				return spec, problems[0]
			}
			start := spec.Start
			spec.Partial, spec.Merge = nil, nil
			spec.Start = func(c *filters.Context) (filters.Filter, error) {
				f, err := start(c)
				finish := f.Finish
				f.Finish = func() error {
					if finish != nil {
						if err := finish(); err != nil {
							return err
						}
					}
					return c.Out[0].EmitLine([]byte("signed"))
				}
				return f, err
			}
			return spec, nil
		})
	}
}

func TestABuiltInFilterKeepsTheStartThatAUserGivesIt(t *testing.T) {
	t.Parallel()
	const job = `edition = 2
streams.in = {read = "${job_dir}/%s", to = "f"}
filters.f = {use = "signed-%s", instances = 1}
streams.out = {from = "f", write = "${job_dir}/out"}`
	for _, use := range []string{"sort", "distinct", "grep", "select", "exec"} {
		for _, input := range []string{"in.txt", "in.csv"} {
			d := jobtest.NewDir(t, "job.toml", fmt.Sprintf(job, input, use), "in.txt", "a\t1\n", "in.csv", "name,n\na,1\n")
			d.Run(jobtest.World{}).Want(0)
			jobtest.SameOrder(t, use+" of "+input, d.Lines("out"), []string{"a\t1", "signed"})
		}
	}
}

// These two are sort with a Start from filters.Map. The second passes for built in.
func init() {
	for _, name := range []string{"own-mapped-sort", "built-in-mapped-sort"} {
		filters.Register(name, "Copies its input, until it is fitted.", struct{}{}, func(struct{}) (filters.Spec, error) {
			sort, _ := filters.Registry.Lookup("sort")
			spec, _ := sort.Build(nil)
			spec.Start = filters.Map(func(r streams.Record, out *streams.Writer) error { return out.Emit(r.Key, r.Value) }).Start
			return spec, nil
		})
	}
	entry, _ := filters.Registry.Lookup("built-in-mapped-sort")
	entry.Package = "github.com/watershed-hpc/watershed/filters/order"
}

func TestAStartFromMapReplacesFitOnlyInAUsersFilter(t *testing.T) {
	t.Parallel()
	const job = `edition = 2
streams.in = {read = "${job_dir}/in.csv", to = "f"}
filters.f = {use = "%s-mapped-sort", instances = 1}
streams.out = {from = "f", write = "${job_dir}/out"}`
	for whose, want := range map[string][]string{"own": {"b\t1", "a\t2"}, "built-in": {"a\t2", "b\t1"}} {
		d := jobtest.NewDir(t, "job.toml", fmt.Sprintf(job, whose), "in.csv", "name,n\nb,1\na,2\n")
		d.Run(jobtest.World{Slots: 1}).Want(0)
		jobtest.SameOrder(t, whose, d.Lines("out"), want)
	}
}
