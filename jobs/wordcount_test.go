package jobs_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/driver"
	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
	"github.com/watershed-hpc/watershed/jobs/internal/report"
)

const proseWords = 30_000

var sample = sync.OnceValues(func() (text string, counts []string) {
	text = prose(proseWords)
	return text, wordCounts(text)
})

// A way is one of the streams over which the same words are counted.
type way struct {
	transport       string
	combine, encode bool
}

func (w way) String() string { return fmt.Sprintf("%s-%t-%t", w.transport, w.combine, w.encode) }

func everyWay() (ways []way, job string) {
	job = "filters.split.use = 'words'\nstreams.lines = {read = 'in', to = 'split'}\n"
	for transport, codec := range map[string]string{"mpi": "zstd", "tcp": "s2", "shm": "gzip"} {
		for _, w := range []way{{transport, true, true}, {transport, true, false}, {transport, false, true}, {transport, false, false}} {
			encoders := ""
			if w.encode {
				encoders = "'" + codec + "'"
			}
			ways = append(ways, w)
			job += fmt.Sprintf(`filters.%[1]s.use = 'sum'
				streams.%[1]s = {from = 'split', to = '%[1]s', transport = %[2]q, combine = %[3]t, encoders = [%[4]s]}
				streams.out-%[1]s = {from = '%[1]s', write = '%[1]s'}`+"\n", w, transport, w.combine, encoders)
		}
	}
	return ways, job
}

func TestWordCountEveryWay(t *testing.T) {
	onRanks(t, []int{24, 7, 3, 2, 1, 0}, func(t *testing.T, ranks int) {
		text, want := sample()
		ways, job := everyWay()
		d := jobtest.NewDir(t, "job.toml", job, "in", text)
		d.Launch(ranks, "job.toml", "--stats", "stats.json").Want(0, "done in")
		stats := d.Stats("stats.json")
		if stats.Ranks != max(ranks, 1) || stats.Filters["split"].RecordsOut != proseWords || stats.RecordsRead != int64(len(jobtest.Lines(text))) {
			t.Errorf("the figures are of %d ranks, %d lines and %+v", stats.Ranks, stats.RecordsRead, stats.Filters["split"])
		}
		for _, w := range ways {
			jobtest.SameLines(t, w.String(), d.Lines(w.String()), want)
			stream := stats.Streams[w.String()]
			wantCarriedBy(t, w.String(), stream, w.transport, ranks)
			if combined := stream.Records < proseWords; combined != w.combine || stream.Records > proseWords {
				t.Errorf("%s carried %d records, of %d words", w, stream.Records, proseWords)
			}
			plain := stats.Streams[way{w.transport, false, false}.String()]
			if w.encode && !w.combine && stream.Bytes["memory"] >= plain.Bytes["memory"] {
				t.Errorf("%s carried %v, and without its codec %v", w, stream.Bytes, plain.Bytes)
			}
		}
	})
}

// wantCarriedBy checks that all bytes between ranks went by one transport.
func wantCarriedBy(t *testing.T, name string, s report.Stream, transport string, ranks int) {
	t.Helper()
	for _, by := range []string{"memory", "mpi", "tcp", "shm"} {
		if want := by == "memory" || by == transport && ranks > 1; (s.Bytes[by] > 0) != want {
			t.Errorf("stream %s carried %d bytes by %s", name, s.Bytes[by], by)
		}
	}
}

func TestAutoUsesSharedMemoryWithinAHostAndMPIBetween(t *testing.T) {
	t.Parallel()
	text, want := sample()
	d := withExamples(t, "in", text)
	d.Run(jobtest.World{Ranks: 4, Hosts: 2, Options: wordCountIn(d)}).Want(0)
	jobtest.SameLines(t, "counts", d.Lines("out"), want)
	stats := d.Stats("stats.json")
	if b := stats.Streams["pairs"].Bytes; stats.Hosts != 2 || b["tcp"] != 0 || b["shm"] == 0 || b["mpi"] < b["shm"] {
		t.Errorf("on %d hosts the stream carried %v", stats.Hosts, b)
	}
}

func wordCountIn(d jobtest.Dir, sets ...string) driver.Options {
	return driver.Options{Job: "examples/wordcount/job.toml", Stats: d.Path("stats.json"), Overwrite: true,
		Sets: append(sets, "input="+d.Path("in"), "output="+d.Path("out"))}
}

// It counts the allocations of the whole process, so it is not parallel.
func TestWordCountAllocatesNothingPerRecord(t *testing.T) {
	const copies = 20
	text, _ := sample()
	for _, sets := range [][]string{nil, {"streams.pairs.encoders=[]", "streams.pairs.combine=false"}} {
		allocations := func(text string) int64 {
			d := withExamples(t, "in", text)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			d.Run(jobtest.World{Ranks: 2, Options: wordCountIn(d, sets...)}).Want(0)
			runtime.ReadMemStats(&after)
			return int64(after.Mallocs - before.Mallocs)
		}
		small, large := allocations(text), allocations(strings.Repeat(text+"\n", 1+copies))
		if words := int64(copies * proseWords); large-small > words/200 {
			t.Errorf("with %q, %d more words took %d more allocations", sets, words, large-small)
		}
	}
}

func TestPythonMappersAndReducers(t *testing.T) {
	onRanks(t, []int{7, 2, 1}, func(t *testing.T, ranks int) {
		jobtest.Need(t, "python3")
		text, want := sample()
		d := withExamples(t, "in", text)
		if ranks != 2 {
			d.Launch(ranks, "examples/python/job.toml", "--set", "input=in").Want(0)
			jobtest.SameLines(t, "counts", d.Lines("out/python"), want)
		}
		pipeline := "cat in | python3 examples/python/mapper.py | LC_ALL=C sort | python3 examples/python/reducer.py"
		piped := d.Start(jobtest.Command{Program: "bash", Args: []string{"-o", "pipefail", "-c", pipeline}}).Wait().Want(0)
		d.Launch(ranks, "examples/python/hadoop.toml", "--set", "input=in", "--stats", "stats.json", "--memory", "1MiB").Want(0)
		jobtest.SameLines(t, "Hadoop's way", d.Lines("out/hadoop"), jobtest.Lines(piped.Stdout))
		var counted int64
		for _, n := range d.Stats("stats.json").Counters {
			counted += n
		}
		if counted != int64(len(want)) {
			t.Errorf("the reducers' counter is %d, want %d", counted, len(want))
		}
	})
}

func TestABuildWithoutMPIRunsAloneOnly(t *testing.T) {
	t.Parallel()
	text, want := sample()
	d := withExamples(t, "in", text)
	c := jobtest.Command{Program: jobtest.Build(t, "cmd/watershed", "CGO_ENABLED=0"), Args: []string{"examples/wordcount/job.toml", "--set", "input=in"}}
	d.Start(c).Wait().Want(0)
	jobtest.SameLines(t, "counts", d.Lines("out/wordcount"), want)

	d, c.Ranks = withExamples(t, "in", text), 3
	d.Start(c).Wait().Want(2, "built without MPI")
	wantOnly(t, d, "examples", "in")
}
