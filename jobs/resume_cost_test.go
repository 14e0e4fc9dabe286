package jobs_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
	"github.com/watershed-hpc/watershed/streams"
)

var (
	slowJob        = flag.Duration("slow-job", 8*time.Second, "the length of the job that is killed at three quarters")
	keepCheckpoint = flag.Bool("keep-checkpoint", false, "write testdata for a new format of checkpoints")
)

// The mapper takes 10 ms for a line, and logs each that it has finished.
const slowMapper = `import os
import sys
import time

log = os.open("log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
for line in sys.stdin:
    time.sleep(0.01)
    sys.stdout.write(line)
    os.write(log, b".")
`

func TestAKillAtThreeQuartersRepeatsLittle(t *testing.T) {
	t.Parallel()
	jobtest.Need(t, "python3")
	var lines []string
	for i := range 2 * *slowJob / (10 * time.Millisecond) {
		lines = append(lines, fmt.Sprintf("k%06d\t1", int(i)))
	}
	d := jobtest.NewDir(t, "in", jobtest.Text(lines), "slow.py", slowMapper, "log", "", "job.toml", `
		filters.slow = {use = "exec", command = ["python3", "slow.py"]}
		filters.add.use = "sum"
		streams.in = {read = "in", to = "slow"}
		streams.pairs = {from = "slow", to = "add"}
		streams.out = {from = "add", write = "out"}`)
	p, ranks := startRanks(t, d, 2, savingArgs...)
	jobtest.Eventually(t, "three quarters are done", func() bool { return len(d.Read("log")) >= len(lines)*3/4 })
	for _, rank := range ranks {
		_ = rank.Kill() // the launcher may be quicker
	}
	p.Wait()
	jobtest.Eventually(t, "all ranks end", func() bool { return !slices.ContainsFunc(ranks, running) })
	finished, units := len(d.Read("log")), savedUnits(d)

	d.Launch(3, append(savingArgs, "--stats", "stats.json")...).Want(0)
	jobtest.SameLines(t, "sums", d.Lines("out"), lines)
	wantReused(t, d, units)
	repeated := len(d.Read("log")) - len(lines)
	t.Logf("%d of %d finished lines were repeated; %d of %d units were reused", repeated, finished, units, d.Stats("stats.json").UnitsTotal)
	// How long units are in a short job depends on the load, so it gets no share.
	if repeated >= finished || *slowJob >= time.Minute && repeated*5 >= finished {
		t.Fail()
	}
}

func init() {
	filters.Register("turnstile", "Waits at the key k150 while the file hold exists.", struct{}{}, func(struct{}) (filters.Spec, error) {
		return filters.Spec{In: []filters.Port{{Name: "in"}}, Out: []string{"out"}, Start: startTurnstile}, nil
	})
}

func startTurnstile(c *filters.Context) (filters.Filter, error) {
	return filters.Filter{Process: func(_ int, b *streams.Batch) error {
		for _, r := range b.All() {
			if _, err := os.Stat("hold"); err == nil && string(r.Key) == "k150" {
				_ = os.WriteFile("held", nil, 0o666) // or else the test gives up
				<-c.Done()
				return c.Err()
			}
		}
		return c.Out[0].Send(b)
	}}, nil
}

const keptJob = `filters.add.use = "sum"
filters.order.use = "sort"
filters.wait.use = "turnstile"
streams.in = {read = "in", to = "add"}
streams.sums = {from = "add", to = "order"}
streams.sorted = {from = "order", to = "wait"}
streams.out = {from = "wait", write = "out"}
`

// The kept checkpoint stopped within its last stage, behind a labeled and a
// range link. It must never be written again: a new format gets a new folder.
func TestAKeptCheckpointIsResumed(t *testing.T) {
	t.Parallel()
	const kept = "testdata/checkpoint-1"
	input := slices.Concat(keyed(0, 200), keyed(0, 200))
	d := jobtest.NewDir(t, "job.toml", keptJob, "in", jobtest.Text(input))
	jobtest.Check(t, os.Chtimes(d.Path("in"), time.Time{}, time.Unix(1_700_000_000, 0)))
	if *keepCheckpoint {
		d.Write("hold", "")
		p := d.Start(jobtest.Command{Args: append(savingArgs, "--threads", "1")})
		p.Await("held")
		jobtest.Check(t, p.Signal(os.Interrupt))
		p.Wait().Want(75)
		remove(t, d, "hold")
		d.Write("saved/_watershed-epoch-000001/lease", `{"released":true}`+"\n") // it named this host
		jobtest.Check(t, os.CopyFS(kept, os.DirFS(d.Path("saved"))))
		remove(t, d, "saved")
	}
	jobtest.Check(t, os.CopyFS(d.Path("saved"), os.DirFS(kept)))
	units := savedUnits(d)
	d.Launch(3, append(savingArgs, "--stats", "stats.json")...).Want(0, "continuing from")
	jobtest.SameOrder(t, "sums", d.Lines("out"), jobtest.Lines(strings.ReplaceAll(jobtest.Text(keyed(0, 200)), "\t1", "\t2")))
	if wantReused(t, d, units); units < 4 || d.Stats("stats.json").UnitsTotal == units {
		t.Errorf("the checkpoint has %d units, and should be half done", units)
	}
}
