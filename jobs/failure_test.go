package jobs_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

const troubleRecords = 4000 // of each instance: enough to spill

type troubleOptions struct {
	Acts []string `option:"acts"` // of each instance, once it is released
}

func init() {
	filters.Register("trouble", "Emits, waits for the test, then acts.", troubleOptions{}, func(o troubleOptions) (filters.Spec, error) {
		return filters.Spec{Out: []string{"out"}, Start: func(c *filters.Context) (filters.Filter, error) {
			return filters.Filter{Produce: func() error { return o.produce(c) }}, nil
		}}, nil
	})
}

func (o troubleOptions) produce(c *filters.Context) error {
	for i := range troubleRecords {
		_ = c.Out[0].Emit(fmt.Append(nil, i), filling()[11:250]) // an error sticks until Flush
	}
	if err := errors.Join(c.Out[0].Flush(), mark(c, "pid", strconv.Itoa(os.Getpid()))); err != nil {
		return err
	}
	if c.Instance >= len(o.Acts) {
		<-c.Done()
		return nil
	}
	if err := awaitRelease(c, 20*time.Millisecond); err != nil {
		return err
	}
	switch o.Acts[c.Instance] {
	case "error":
		return errors.New("the sluice is jammed")
	case "panic":
		return dereference(nil)
	case "stick":
		time.Sleep(time.Hour)
	}
	return nil
}

//go:noinline
func dereference(err *error) error { return *err }

const troubleJob = `
filters.source = {use = "trouble"}
filters.keep = {use = "group"}
streams.records = {from = "source", to = "keep"}
streams.direct = {from = "source", write = "direct"}
streams.kept = {from = "keep", write = "kept.tsv"}
`

// A troubled job is in mid-run, with output staged and frames under way.
type troubled struct {
	*jobtest.Process
	t    *testing.T
	dir  jobtest.Dir
	pids []int // of each instance of the source
}

// startTrouble starts an instance on each rank, unless args say otherwise. One
// that has no act waits until the job fails.
func startTrouble(t *testing.T, ranks, instances int, acts string, args ...string) troubled {
	j := troubled{t: t, dir: jobtest.NewDir(t, "job.toml", troubleJob, "marks/.keep", "")}
	j.Process = j.dir.Start(jobtest.Command{Ranks: ranks, Args: append(args, "job.toml",
		"--set", fmt.Sprint("filters.source.instances=", instances), "--set", "filters.source.acts=["+acts+"]")})
	for i := range instances {
		pid, err := strconv.Atoi(j.Await(fmt.Sprint("marks/source-pid-", i)))
		jobtest.Check(t, err)
		j.pids = append(j.pids, pid)
	}
	return j
}

func (j troubled) release() { j.dir.Write("marks/release", "") }

func (j troubled) signal(s syscall.Signal, pids ...int) {
	for _, pid := range pids {
		if err := syscall.Kill(pid, s); !errors.Is(err, syscall.ESRCH) { // the launcher may be quicker
			jobtest.Check(j.t, err)
		}
	}
}

// wantNoTrace checks that no output or staging is left.
func (j troubled) wantNoTrace() {
	j.t.Helper()
	jobtest.Check(j.t, os.RemoveAll(j.dir.Path("marks")))
	wantOnly(j.t, j.dir, "job.toml")
}

func TestAFailureOnOneRankEndsAllWithOneMessage(t *testing.T) {
	t.Parallel()
	host, _ := os.Hostname()
	const nilPointer = "panic: runtime error: invalid memory address or nil pointer dereference"
	for _, c := range []struct {
		acts             string
		ranks, instances int
		want             []string
	}{
		{`"end", "error"`, 5, 2, []string{`filter "source", instance 1, rank 1 on ` + host + ": the sluice is jammed\n"}},
		{`"error", "stick", "error"`, 4, 4, []string{"the sluice is jammed"}},
		{`"stick", "end", "panic"`, 4, 3, []string{`instance 2, rank 2 on ` + host + ": " + nilPointer, "jobs_test.dereference(", "nil pointer"}},
		{`"stick", "panic"`, 0, 2, []string{`instance 1, rank 0 on ` + host + ": " + nilPointer, "jobs_test.dereference("}},
	} {
		t.Run(regexp.MustCompile(`\W+`).ReplaceAllString(c.acts, "_"), func(t *testing.T) {
			t.Parallel()
			j := startTrouble(t, c.ranks, c.instances, c.acts)
			j.release()
			j.Wait().Want(1, append(c.want, `filter "`)...)
			j.wantNoTrace()
		})
	}
}

func TestASignalToAnyRankStopsTheJob(t *testing.T) {
	onRanks(t, []int{3, 0}, func(t *testing.T, ranks int) {
		j := startTrouble(t, ranks, 3, "")
		j.signal(syscall.SIGTERM, j.pids[2], j.pids[2]) // twice, as Slurm does
		j.Wait().Want(1, "stopped by SIGTERM", "no output was written")
		j.wantNoTrace()
	})
}

func proc(t *testing.T, pid int, name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	jobtest.Check(t, err)
	return string(text)
}

func TestSIGKILLLeavesNoSharedMemorySpillOrOutput(t *testing.T) {
	t.Parallel()
	scratch := jobtest.NewDir(t)
	j := startTrouble(t, 3, 3, "", "--memory", "1MiB", "--scratch", scratch.Path(""))
	shared := regexp.MustCompile(`/dev/shm/watershed\S*`).FindString(proc(t, j.pids[1], "maps"))
	if shared == "" {
		t.Fatal("the job has no shared memory")
	}
	jobtest.Eventually(t, "a rank spills", func() bool {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", j.pids[1]))
		return slices.ContainsFunc(open, func(fd os.DirEntry) bool {
			file, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", j.pids[1], fd.Name()))
			return strings.HasPrefix(file, scratch.Path(""))
		})
	})
	j.signal(syscall.SIGKILL, j.pids...)
	if j.Wait().Status == 0 {
		t.Error("the job succeeded")
	}
	wantOnly(t, scratch)
	for _, name := range []string{shared, j.dir.Path("direct"), j.dir.Path("kept.tsv")} {
		if _, err := os.Stat(name); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s is left", name)
		}
	}

	j.release()
	j.dir.Launch(2, "job.toml", "--set", `filters.source.acts=["end", "end"]`).Want(0)
	if got := len(j.dir.Lines("kept.tsv")); got != 2*troubleRecords {
		t.Errorf("the next run wrote %d records", got)
	}
}

// peerTimeout is long enough that a loaded machine does not trip it.
const peerTimeout = 5 * time.Second

func TestAFrozenRankIsNamed(t *testing.T) {
	t.Parallel()
	for _, frozen := range []int{2, 0} {
		t.Run(fmt.Sprint("rank=", frozen), func(t *testing.T) {
			t.Parallel()
			j := startTrouble(t, 3, 3, "", "--peer-timeout", peerTimeout.String())
			j.signal(syscall.SIGSTOP, j.pids[frozen])
			j.Wait().Want(1, fmt.Sprintf("rank %d on ", frozen), "stopped answering", "--peer-timeout is 5s")
			if frozen != 0 { // only rank 0 can clear up
				j.wantNoTrace()
			}
		})
	}
}

func TestARankThatNeverStartsMPIEndsTheJob(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	jobtest.Check(t, err)
	const script = `[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = "$1" ] && exec sleep 600; exec "$0" doctor --peer-timeout 1s`
	without := func(rank string) *jobtest.Process {
		return jobtest.NewDir(t).Start(jobtest.Command{Ranks: 2, Program: "sh", Args: []string{"-c", script, self, rank}})
	}
	for _, p := range []*jobtest.Process{without("0"), without("1")} {
		p.Wait().Want(2, "MPI did not start within 12s")
	}
}

func TestSilenceAndSuspensionAreNoFailure(t *testing.T) {
	t.Parallel()
	start := func() troubled {
		return startTrouble(t, 3, 3, `"end", "end", "end"`, "--peer-timeout", peerTimeout.String())
	}
	silent, suspended := start(), start()
	suspended.signal(syscall.SIGSTOP, suspended.pids...)
	time.Sleep(peerTimeout + time.Second)
	suspended.signal(syscall.SIGCONT, suspended.pids...)
	for _, j := range []troubled{silent, suspended} {
		j.release()
		if j.Wait().Want(0); len(j.dir.Lines("kept.tsv")) != 3*troubleRecords {
			t.Error("records are missing")
		}
	}
}

func TestARefusalHasStatus2AndIsSaidOnce(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		`job.toml:2: filters.split: unknown filter "wrds"`: {"job.toml"},
		"cannot read nothing":                              {"examples/wordcount/job.toml", "--set", "input=nothing"},
		`no interface "nowhere0"`:                          {"examples/wordcount/job.toml", "--set", "output=out", "--set", "streams.pairs.transport=tcp", "--interface", "nowhere0"},
	} {
		d := withExamples(t, "job.toml", "[filters.split]\nuse = 'wrds'\n")
		d.Launch(3, args...).Want(2, want)
		wantOnly(t, d, "examples", "job.toml")
	}
}

func TestOverwrite(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "job.toml", `
		filters.add.use = "sum"
		streams.in = {read = "in", to = "add"}
		streams.out = {from = "add", write = "out"}`,
		"in", "a\t1\n", "next", "b\t2\n", "bad", "c\tx\n", "mine/thesis.txt", "three years\n")
	for _, step := range []struct {
		ranks      int
		args       string
		status     int
		says, then string
	}{
		{3, "", 0, "done in", "a\t1\n"},
		{2, "--set streams.in.read=next", 2, "--overwrite", "a\t1\n"},
		{2, "--set streams.in.read=bad --overwrite", 1, "not a number", "a\t1\n"},
		{0, "--set streams.in.read=out --overwrite", 2, "input", "a\t1\n"},
		{0, "--set streams.out.write=mine --overwrite", 2, "watershed", "a\t1\n"},
		{2, "--set streams.in.read=next --overwrite", 0, "done in", "b\t2\n"},
	} {
		r := d.Launch(step.ranks, strings.Fields("job.toml "+step.args)...).Want(step.status)
		if got := d.Read("out"); got != step.then || !strings.Contains(r.Stderr, step.says) {
			t.Fatalf("after %q the output is %q, want %q; it said: %s", step.args, got, step.then, r.Stderr)
		}
	}
	wantOnly(t, d, "job.toml", "in", "next", "bad", "mine", "mine/thesis.txt", "out", "out/.watershed", "out/_SUCCESS", "out/part-00000", "out/part-00001")
}
