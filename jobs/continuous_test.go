package jobs_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

// A continuousJob is a job under mpirun whose ranks can be sent signals one by one.
type continuousJob struct {
	*jobtest.Process
	t    *testing.T
	pids string
}

func startContinuous(t *testing.T, d jobtest.Dir, ranks int, args ...string) continuousJob {
	t.Helper()
	self, err := os.Executable()
	jobtest.Check(t, err)
	pids := t.TempDir()
	const notePid = `echo $$ >"$0/${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-0}}"; exec "$@"`
	return continuousJob{d.Start(jobtest.Command{Ranks: ranks, Program: "sh", Args: append([]string{"-c", notePid, pids, self}, args...)}), t, pids}
}

func (r continuousJob) signalRank(rank int, signal syscall.Signal) {
	text, err := os.ReadFile(filepath.Join(r.pids, strconv.Itoa(rank)))
	jobtest.Check(r.t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	jobtest.Check(r.t, err)
	jobtest.Check(r.t, syscall.Kill(pid, signal))
}

func appendTo(t *testing.T, path, text string) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	jobtest.Check(t, err)
	_, err = f.WriteString(text)
	jobtest.Check(t, errors.Join(err, f.Close()))
}

// publishedLines reads the pieces that a live folder has so far.
func publishedLines(d jobtest.Dir, folder string) (lines []string) {
	pieces, _ := filepath.Glob(d.Path(folder + "/part-*"))
	for _, piece := range pieces {
		lines = append(lines, d.Lines(folder+"/"+filepath.Base(piece))...)
	}
	return lines
}

func awaitLines(t *testing.T, d jobtest.Dir, folder string, n int) {
	t.Helper()
	jobtest.Eventually(t, fmt.Sprint(folder, " has ", n, " lines"), func() bool { return len(publishedLines(d, folder)) >= n })
}

const windowsOfLog = `
params = {follow = true, output = "windows", copy = "copy"}
filters.pick = {use = "select", key = ["f[1]"], value = ["f[0]"]}
filters.count = {use = "window", size = "10s", lateness = "2s", time_format = "seconds"}
filters.all = {use = "grep", pattern = "."}
streams.log = {read = "logs/app.log*", follow = "${follow}", to = "pick"}
streams.events = {from = "pick", to = "count"}
streams.windows = {from = "count", write = "${output}", live = "${follow}"}
streams.spread = {from = "pick", to = "all", policy = "round-robin"}
streams.copy = {from = "all", write = "${copy}", live = "${follow}"}
`

func TestFollowedLogGivesTheWindowsOfABatchRun(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "job.toml", windowsOfLog, "second.toml", `
filters.again = {use = "grep", pattern = "."}
streams.a = {read = "copy", follow = true, to = "again", policy = "labeled", encoders = ["zstd"]}
streams.b = {from = "again", write = "second"}
streams.c = {read = "windows", follow = true, write = "windows.tsv"}
`)
	first := startContinuous(t, d, 3, "job.toml", "--stats", "stats.json")
	first.Await("windows/_WRITING")
	jobtest.Check(t, os.Mkdir(d.Path("logs"), 0o777))

	var events []string
	var second *jobtest.Process
	counts, log := map[string]int{}, d.Path("logs/app.log")
	for round := range 6 {
		for range 20 {
			var text strings.Builder
			for range 100 {
				n := len(events)
				at, key := 1000+n/50-n%3, fmt.Sprint("page", n*n%7)
				fmt.Fprintf(&text, "%d\t%s\n", at, key)
				events = append(events, fmt.Sprintf("%s\t%d", key, at))
				counts[fmt.Sprintf("%s\t%d\t%d", key, at/10*10, at/10*10+10)]++
			}
			appendTo(t, log, text.String()[:777]) // in the middle of a line
			time.Sleep(3 * time.Millisecond)
			appendTo(t, log, text.String()[777:])
		}
		if rotated := fmt.Sprint("logs/app.log-", round); round%2 == 0 {
			jobtest.Check(t, os.Rename(log, d.Path(rotated)))
		} else if round < 5 {
			d.Write(rotated, d.Read("logs/app.log"))
			jobtest.Check(t, os.Truncate(log, 0))
		}
		if round == 2 {
			awaitLines(t, d, "windows", 1)
			d.Launch(0, "second.toml", "--set", "streams.c.follow=false").Want(2, "windows is live output that is not finished")
			d.Launch(0, "job.toml", "--overwrite").Want(2, "is being written by another job")
			second = d.Start(jobtest.Command{Ranks: 2, Args: []string{"second.toml"}})
		}
	}
	first.signalRank(2, syscall.SIGTERM)
	first.Wait().Want(0)
	second.Wait().Want(0)
	d.Launch(2, "job.toml", "--set", "follow=false", "--set", "output=batch", "--set", "copy=unused").Want(0)

	var want []string
	for window, n := range counts {
		want = append(want, fmt.Sprint(window, "\t", n))
	}
	for _, output := range []string{"windows", "batch", "windows.tsv"} {
		jobtest.SameLines(t, output, d.Lines(output), want)
	}
	jobtest.SameLines(t, "the second job", d.Lines("second"), events)
	if late := d.Stats("stats.json").Counters["late records"]; late != 0 {
		t.Errorf("%d late records", late)
	}
	d.Launch(0, "job.toml").Want(2, "already exists")
}

func TestPortWithRunningSums(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "job.toml", `
filters.split = {use = "words"}
filters.add = {use = "sum", running = true}
streams.lines = {read = "tcp://:0", to = "split", policy = "round-robin"}
streams.pairs = {from = "split", to = "add", encoders = ["sum"]}
streams.sums = {from = "add", write = "sums", live = true}
`)
	job := startContinuous(t, d, 2, "job.toml")
	listens := regexp.MustCompile(`listens on (127\.0\.0\.1:\d+) `)
	jobtest.Eventually(t, "it listens", func() bool { return listens.MatchString(job.Stderr()) })
	send := func(text string) net.Conn {
		conn, err := net.Dial("tcp", listens.FindStringSubmatch(job.Stderr())[1])
		jobtest.Check(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = conn.Write([]byte(text))
		jobtest.Check(t, err)
		return conn
	}
	for range 50 {
		send("early\nunfinished") // and it stays open
	}
	jobtest.Eventually(t, "the sum shows", func() bool { return slices.Contains(publishedLines(d, "sums"), "early\t50") })
	send(strings.Repeat("bulk\n", 300_000)).Close()
	job.signalRank(1, syscall.SIGINT)
	job.Wait().Want(0)
	last := map[string]string{}
	for _, line := range d.Lines("sums") {
		key, sum, _ := strings.Cut(line, "\t")
		last[key] = sum
	}
	if got, want := fmt.Sprint(last), "map[bulk:300000 early:50 unfinished:50]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFollowedFileIsBroadcastByOneReader(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "log", "a\nb\n", "job.toml", `
filters.copies = {use = "grep", pattern = ".", instances = 3}
streams.lines = {read = "log", follow = true, to = "copies", policy = "broadcast"}
streams.out = {from = "copies", write = "out", live = true}
`)
	job := startContinuous(t, d, 2, "job.toml", "--stats", "stats.json")
	jobtest.Eventually(t, "all copies show", func() bool { return len(publishedLines(d, "out")) == 6 })
	job.signalRank(1, syscall.SIGTERM)
	job.Wait().Want(0)
	jobtest.SameLines(t, "out", d.Lines("out"), []string{"a", "a", "a", "b", "b", "b"})
	if read := d.Stats("stats.json").RecordsRead; read != 2 {
		t.Errorf("read %d records, want 2", read)
	}
}

func TestFollowerFailsWithItsWriter(t *testing.T) {
	t.Parallel()
	for _, killed := range []bool{false, true} {
		d := jobtest.NewDir(t, "in", "a\t1\n", "job.toml", `
filters.add = {use = "sum", running = true}
streams.a = {read = "in", follow = true, to = "add", skip_bad = 1}
streams.b = {from = "add", write = "sums", live = true}
`, "second.toml", `streams.a = {read = "sums", follow = true, write = "copy", live = true}`)
		second := d.Start(jobtest.Command{Args: []string{"second.toml"}})
		first := startContinuous(t, d, 3, "job.toml")
		awaitLines(t, d, "copy", 1)
		cause := "the job that wrote it failed"
		if killed {
			first.signalRank(0, syscall.SIGKILL)
			cause = "the job that wrote it was killed"
		} else {
			appendTo(t, d.Path("in"), "b\t2\nc\tx\nc\ty\n")
			first.Wait().Want(1, `in:4: value "y" of key "c" is not a number`)
			d.Read("sums/_FAILED")
		}
		second.Wait().Want(1, cause)
		d.Read("copy/_FAILED")
		d.Launch(0, "second.toml", "--overwrite", "--set", "streams.a.follow=false").Want(2, "sums is")
	}
}

func TestScriptInAContinuousJobIsPrompt(t *testing.T) {
	t.Parallel()
	jobtest.Need(t, "python3")
	d := jobtest.NewDir(t, "in", "a\n", "job.toml", `
filters.up = {use = "exec", instances = 1, command = ["python3", "-c", "import sys\nfor line in sys.stdin: print(line.upper(), end='')"]}
streams.a = {read = "in", follow = true, to = "up"}
streams.b = {from = "up", write = "out", live = true}
`)
	job := d.Start(jobtest.Command{Args: []string{"job.toml"}, Env: []string{"PYTHONUNBUFFERED="}})
	awaitLines(t, d, "out", 1)
	appendTo(t, d.Path("in"), "last")
	jobtest.Check(t, job.Signal(syscall.SIGINT))
	job.Wait().Want(0)
	jobtest.SameOrder(t, "out", d.Lines("out"), []string{"A", "LAST"})
}

func TestAFurtherInterruptGivesUpADrain(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "in", "a\n", "job.toml", `
filters.again = {use = "exec", shell = "cat; sleep 0.1", instances = 1}
streams.log = {read = "in", follow = true, to = "again"}
streams.back = {from = "again", to = "again", feedback = true}
streams.out = {from = "again", write = "out", live = true}
`)
	job := startContinuous(t, d, 2, "job.toml")
	awaitLines(t, d, "out", 1)
	job.signalRank(1, syscall.SIGINT)
	awaitLines(t, d, "out", 2)
	job.signalRank(1, syscall.SIGTERM) // as Slurm does at the time limit
	awaitLines(t, d, "out", 25)        // a tenth of a second each
	job.signalRank(1, syscall.SIGINT)
	job.Wait().Want(1, "a further SIGINT before the job had drained", "streams.back: nothing goes round this loop until")
	if _, err := os.Stat(d.Path("out/_FAILED")); err != nil {
		t.Error(err)
	}
}

func TestContinuousRefusals(t *testing.T) {
	t.Parallel()
	for stream, want := range map[string]string{
		`read = "in", write = "out.txt", live = true`:            "live needs a folder",
		`read = ["tcp://:0", "in"], write = "-"`:                 "a port cannot be one of a list",
		`read = "/dev/null", follow = true, write = "-"`:         "not a plain file",
		`read = "in", follow = true, encoding = "gbk", to = "x"`: "encoding does not apply",
	} {
		jobtest.NewDir(t, "in", "", "job.toml", "streams.a = {"+stream+"}").Run(jobtest.World{}).Want(2, want)
	}
}
