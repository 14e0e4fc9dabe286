package jobs_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
	"github.com/watershed-hpc/watershed/streams"
)

func init() {
	type fan struct {
		Copies int `option:"copies"`
	}
	filters.Register("loop-down", "Takes one from each value, and drops those at 0.", fan{1}, func(o fan) (filters.Spec, error) {
		return filters.Map(func(r streams.Record, out *streams.Writer) error {
			n, err := strconv.Atoi(string(r.Value))
			for i := 0; i < o.Copies && n > 0 && err == nil; i++ {
				err = out.Emit(r.Key, []byte(strconv.Itoa(n-1)))
			}
			return err
		}), nil
	})
	filters.Register("loop-one", "Passes on one record and halts.", struct{}{}, func(struct{}) (filters.Spec, error) {
		return filters.Map(func(r streams.Record, out *streams.Writer) error {
			if err := out.Emit([]byte("one"), r.Value); err != nil {
				return err
			}
			return filters.ErrHalt
		}), nil
	})
	filters.Register("loop-idle", "Never votes to halt, and cannot save.", struct{}{}, func(struct{}) (filters.Spec, error) {
		return filters.Spec{In: []filters.Port{{Name: "in"}}, Out: []string{"out"}, Iterates: true, Start: func(*filters.Context) (filters.Filter, error) {
			return filters.Filter{Superstep: func(int) (bool, error) { return false, nil }}, nil
		}}, nil
	})
}

// loopJob reads "in" into one filter and writes "out" from another.
func loopJob(first, last, filters, streams string) string {
	return fmt.Sprintf("[filters]\n%s\n[streams]\nin = {read = '${job_dir}/in', to = %q}\nout = {from = %q, write = '${job_dir}/out'}\n%s\n",
		strings.ReplaceAll(filters, "; ", "\n"), first, last, strings.ReplaceAll(streams, "; ", "\n"))
}

// repeated takes pairs of a line and how often it comes.
func repeated(pairs ...any) (lines []string) {
	for pair := range slices.Chunk(pairs, 2) {
		lines = append(lines, slices.Repeat([]string{strings.ReplaceAll(pair[0].(string), " ", "\t")}, pair[1].(int))...)
	}
	return lines
}

const (
	loopDown = "down = {use = 'loop-down'}"
	loopBack = "back = {from = 'down', to = 'down', feedback = true"
)

var loopCases = map[string]struct {
	job        string
	in, want   []string
	supersteps int
}{
	"self": {loopJob("down", "down", loopDown, loopBack+"}"),
		repeated("a 3", 1, "b 1", 1), repeated("a 2", 1, "a 1", 1, "a 0", 1, "b 0", 1), 4},
	"no input": {loopJob("down", "down", loopDown, loopBack+"}"), nil, nil, 1},
	"limit": {loopJob("down", "down", loopDown, loopBack+", supersteps = 2}"),
		repeated("a 9", 1), repeated("a 8", 1, "a 7", 1), 2},
	"two feedback streams": {loopJob("down", "down", loopDown, loopBack+", policy = 'labeled'}; again = {from = 'down', to = 'down', feedback = true, policy = 'on-demand'}"),
		repeated("a 3", 1), repeated("a 2", 1, "a 1", 2, "a 0", 4), 4},
	"two loops in a row": {loopJob("down", "next", loopDown+"; next = {use = 'loop-down'}", loopBack+"}; on = {from = 'down', to = 'next'}; again = {from = 'next', to = 'next', feedback = true, policy = 'round-robin'}"),
		repeated("a 4", 1), repeated("a 2", 1, "a 1", 2, "a 0", 3), 5},
	"static join side": {loopJob("meet.right", "hop", "meet = {use = 'join'}; hop = {use = 'select', key = ['f[2]'], value = ['f[1]']}; start = {use = 'grep', pattern = '^a'}",
		"seed = {read = '${job_dir}/in', to = 'start'}; first = {from = 'start', to = 'meet.left'}; met = {from = 'meet', to = 'hop'}; back = {from = 'hop', to = 'meet.left', feedback = true}"),
		repeated("a b", 1, "b c", 1, "c d", 1, "x y", 1), repeated("b b", 1, "c b", 1, "d b", 1), 4},
	"sort": {loopJob("down", "order", loopDown+"; order = {use = 'sort'}", "on = {from = 'down', to = 'order'}; back = {from = 'order', to = 'down', feedback = true}"),
		repeated("a 2", 300, "b 1", 200, "c 2", 100), repeated("a 1", 300, "a 0", 300, "b 0", 200, "c 1", 100, "c 0", 100), 3},
	"broadcast": {loopJob("down", "down", "down = {use = 'loop-down', instances = 3}", loopBack+", policy = 'broadcast'}"),
		repeated("a 3", 1), repeated("a 2", 1, "a 1", 3, "a 0", 9), 4},
	"codec": {loopJob("down", "down", loopDown, loopBack+", policy = 'round-robin', encoders = ['zstd']}"),
		repeated("a 2", 900), repeated("a 1", 900, "a 0", 900), 3},
	"combiner": {loopJob("add", "add", "add = {use = 'sum'}; down = {use = 'loop-down', copies = 2}", "on = {from = 'add', to = 'down'}; back = {from = 'down', to = 'add', feedback = true, supersteps = 4}"),
		repeated("a 1", 3, "b 1", 1), repeated("a 3", 1, "a 4", 1, "a 6", 1, "a 10", 1, "b 1", 1, "b 0", 1), 4},
	"early halt": {loopJob("one", "one", "one = {use = 'loop-one', instances = 1}; down = {use = 'loop-down', copies = 5000}", "on = {from = 'one', to = 'down'}; back = {from = 'down', to = 'one', feedback = true}"),
		repeated("a 2", 5000), repeated("one 2", 1, "one 1", 1, "one 0", 1), 3},
	"early halt within the cycle": {loopJob("down", "one", "one = {use = 'loop-one', instances = 1}; down = {use = 'loop-down', copies = 5000}", "on = {from = 'down', to = 'one'}; back = {from = 'one', to = 'down', feedback = true}"),
		repeated("a 3", 2), repeated("one 2", 1, "one 1", 1, "one 0", 1), 4},
}

func withAndWithoutCheckpoint(t *testing.T, job string, in []string, w jobtest.World, check func(*testing.T, jobtest.Dir)) {
	for _, saved := range []bool{false, true} {
		t.Run(fmt.Sprintf("ranks=%d,checkpoint=%v", w.Ranks, saved), func(t *testing.T) {
			d := jobtest.NewDir(t, "job.toml", job, "in", jobtest.Text(in))
			if w.Stats = d.Path("stats.json"); saved {
				w.Checkpoint = d.Path("saved")
			}
			d.Run(w).Want(0)
			check(t, d)
		})
	}
}

func TestLoops(t *testing.T) {
	t.Parallel()
	for name, c := range loopCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, w := range []jobtest.World{{Ranks: 1}, {Ranks: 3, Slots: 2, Hosts: 2, MaxFrame: 128}} {
				withAndWithoutCheckpoint(t, c.job, c.in, w, func(t *testing.T, d jobtest.Dir) {
					jobtest.SameLines(t, "output", d.Lines("out"), c.want)
					if n := d.Stats("stats.json").Supersteps["back"]; n != c.supersteps {
						t.Errorf("%d supersteps, want %d", n, c.supersteps)
					}
				})
			}
		})
	}
}

func TestFeedbackSpillsRatherThanBlock(t *testing.T) {
	t.Parallel()
	key := strings.Repeat("k", 100)
	job := loopJob("down", "count", "down = {use = 'loop-down', copies = 60}; count = {use = 'count'}", loopBack+", policy = 'round-robin'}; on = {from = 'down', to = 'count'}")
	w := jobtest.World{Ranks: 2, MaxFrame: 1024}
	w.Memory = 16 << 20
	withAndWithoutCheckpoint(t, job, []string{key + "\t3"}, w, func(t *testing.T, d jobtest.Dir) {
		jobtest.SameLines(t, "count", d.Lines("out"), []string{fmt.Sprint(key, "\t", 60+60*60+60*60*60)})
		if d.Stats("stats.json").SpilledBytes == 0 {
			t.Error("nothing was spilled")
		}
	})
}

func idleLoop(supersteps int) string {
	return loopJob("idle", "idle", "idle = {use = 'loop-idle'}", fmt.Sprintf("back = {from = 'idle', to = 'idle', policy = 'labeled', feedback = true, supersteps = %d}", supersteps))
}

func TestALoopThatCannotBeSavedSaysSo(t *testing.T) {
	d, w := jobtest.NewDir(t, "job.toml", idleLoop(3), "in", ""), jobtest.World{Ranks: 2}
	w.Checkpoint = d.Path("saved")
	d.Run(w).Want(0, `filter "idle" cannot save its state, so if the job stops within loop "back", that loop will begin again`)
}

func TestMistakesInLoops(t *testing.T) {
	for message, stream := range map[string]string{
		"this stream closes a cycle, down -> down":        "back = {from = 'down', to = 'down'}",
		"supersteps: want at least 1, not 0":              loopBack + ", supersteps = 0}",
		"belongs on the stream that has feedback = true":  "more = {from = 'down', write = 'x', supersteps = 2}",
		"is for a stream from one filter to another":      "more = {from = 'down', write = 'x', feedback = true}",
		`nothing leads from "last" to "down"`:             "more = {from = 'down', to = 'last', feedback = true}",
		`policy "range" cannot enter or close a loop`:     loopBack + ", policy = 'range'}",
		"another feedback stream of the same loop says 2": loopBack + ", supersteps = 2}; again = {from = 'down', to = 'down', feedback = true, supersteps = 3}",
	} {
		job := loopJob("down", "last", loopDown+"; last = {use = 'loop-down'}", "on = {from = 'down', to = 'last'}; "+stream)
		jobtest.NewDir(t, "job.toml", job, "in", "").Run(jobtest.World{}).Want(2, message)
	}
}

// BenchmarkEmptySuperstep takes the job's own clock, which leaves out mpirun's start.
func BenchmarkEmptySuperstep(b *testing.B) {
	const supersteps = 2000
	d := jobtest.NewDir(b, "job.toml", idleLoop(supersteps), "in", "")
	var seconds float64
	for b.Loop() {
		d.Launch(2, "job.toml", "--overwrite", "--stats=stats.json").Want(0)
		seconds += d.Stats("stats.json").Seconds
	}
	b.ReportMetric(1000*seconds/supersteps/float64(b.N), "ms/superstep")
}
