package jobs_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

// The long runs last until all short ones are done, so a short one that was
// queued behind a long one would never run.
const sweepScript = `
count() { set -- "$1"-*; [ -e "$1" ] && echo $# || echo 0; }
touch "started/$1-$2"
if [ "$1" = long ]; then
	until [ -e started/short-40 ]; do sleep 0.1; done
else
	until [ "$(count started/long)" = 7 ]; do sleep 0.1; done
fi
echo "$1 $WATERSHED_RANK $2"
`

func TestASweepOfUnevenRunsKeepsAllRanksBusy(t *testing.T) {
	t.Parallel()
	var runs []string
	for i := 1; i <= 40; i++ {
		runs = append(runs, fmt.Sprint([]string{"long", "short"}[min(i/8, 1)], "\t", i))
	}
	d := withExamples(t, "runs", jobtest.Text(runs), "run.sh", sweepScript, "started/.keep", "")
	d.Launch(8, "examples/sweep/job.toml", "--set", "input=runs", "--set", `filters.simulate.command=["sh", "run.sh"]`).Want(0)
	var done []string
	byRank := map[string]int{}
	for _, line := range d.Lines("out/sweep") {
		fields := strings.Fields(line)
		done = append(done, fields[0]+"\t"+fields[2])
		byRank[fields[1]]++
	}
	jobtest.SameLines(t, "runs", done, runs)
	if got := slices.Sorted(maps.Values(byRank)); !slices.Equal(got, []int{1, 1, 1, 1, 1, 1, 1, 33}) {
		t.Errorf("the ranks made these numbers of runs: %v", byRank)
	}
}

func TestOneGzipFileFeedsAllRanks(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 20_000 {
		lines = append(lines, strconv.Itoa(i))
	}
	d := jobtest.NewDir(t, "in.gz", gzipped(t, jobtest.Text(lines[:99]))+gzipped(t, jobtest.Text(lines[99:])), "job.toml", `
		filters.cat = {use = "exec", command = ["cat"]}
		streams.in = {read = "in.gz", to = "cat", policy = "on-demand"}
		streams.out = {from = "cat", write = "out"}`)
	d.Launch(4, "job.toml").Want(0)
	jobtest.SameLines(t, "lines", d.Lines("out"), lines)
	if parts := d.Parts("out"); len(parts) != 4 || slices.Contains(parts, "") {
		t.Errorf("of %d ranks, number %d got nothing", len(parts), slices.Index(parts, ""))
	}
}

// sales writes the same sales as CSV and as JSON Lines, and returns their sums.
func sales(t *testing.T, d jobtest.Dir) (sums map[string]int) {
	random, sums := rand.New(rand.NewPCG(7, 8)), map[string]int{}
	for file, name := range []string{"a", "b.gz", "deep/c"} {
		csv, jsonl := []string{"city,amount,note\n", "note,Amount,City\r\n"}[file%2], ""
		var csvRows, jsonRows []string
		for range 3000 {
			city, cents := []string{"Lisbon", "Zürich", "Portland, OR"}[random.IntN(3)], random.IntN(20_000)-5000
			sums[city] += cents
			amount := fmt.Sprintf("%.2f", float64(cents)/100)
			csvRows = append(csvRows, fmt.Sprintf([]string{"\"%s\",%s,\"one\nLisbon,\"\"2\"\",\"\n", ",%[2]s,\"%[1]s\"\r\n"}[file%2], city, amount))
			jsonRows = append(jsonRows, fmt.Sprintf(`{"city": "no", "amount": %s, "shop": {"city": %+q}}`+"\n", amount, city))
		}
		csv, jsonl = csv+strings.Join(csvRows, ""), jsonl+strings.Join(jsonRows, "")
		if strings.HasSuffix(name, ".gz") {
			csv, jsonl = gzipped(t, csv), gzipped(t, jsonl)
		}
		d.Write("csv/"+name, csv)
		d.Write("jsonl/"+name, jsonl)
	}
	return sums
}

// wantSums compares "key⇥decimal" lines with hundredths.
func wantSums(t *testing.T, what string, lines []string, cents map[string]int) {
	t.Helper()
	var got, want []string
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "\t")
		x, _ := strconv.ParseFloat(value, 64)
		got = append(got, fmt.Sprint(key, " ", x))
	}
	for key, n := range cents {
		want = append(want, fmt.Sprint(key, " ", float64(n)/100))
	}
	jobtest.SameLines(t, what, got, want)
}

func TestSumsOverCSVAndJSONLines(t *testing.T) {
	onRanks(t, []int{7, 2, 0}, func(t *testing.T, ranks int) {
		d := withExamples(t)
		want := sales(t, d)
		for _, format := range []string{"csv", "jsonl"} {
			d.Launch(ranks, "examples/"+format+"/job.toml", "--set", "input="+format).Want(0)
			wantSums(t, format, d.Lines("out/"+format), want)
		}
	})
}

func TestBadRecordsFailOrAreSetAside(t *testing.T) {
	t.Parallel()
	lines := slices.Repeat([]string{"a\t1"}, 900)
	lines[4], lines[449], lines[899] = "b\tx", "c\ty", "d\tz"
	d := jobtest.NewDir(t, "in", jobtest.Text(lines), "one", jobtest.Text(lines[5:600]), "job.toml", `
		filters.add.use = "sum"
		streams.in = {read = "in", to = "add"}
		streams.out = {from = "add", write = "out"}`)
	d.Launch(3, "job.toml", "--set", "streams.in.read=one").Want(1, "one:445: ", "not a number", "skip_bad")
	d.Launch(3, "job.toml", "--set", "streams.in.skip_bad=2").Want(1, "one more bad record than skip_bad = 2")
	wantOnly(t, d, "in", "one", "job.toml")

	for _, combine := range []string{"true", "false"} {
		r := d.Launch(3, "job.toml", "--set", "streams.in.skip_bad=3", "--set", "streams.in.combine="+combine, "--stats", "stats.json", "--overwrite")
		r.Want(0, "skipped 3 bad records, saved in ")
		_, path, _ := strings.Cut(r.Stderr, "saved in ")
		var saved []string
		for _, line := range d.Lines(strings.Fields(path)[0]) {
			saved = append(saved, strings.Join(slices.Delete(strings.Split(line, "\t"), 2, 3), " ")) // but for the cause
		}
		jobtest.SameOrder(t, "the saved records", saved, []string{"file line record", `in 5 b\tx`, `in 450 c\ty`, `in 900 d\tz`})
		if got, skipped := d.Read("out"), d.Stats("stats.json").RecordsSkipped; got != "a\t897\n" || skipped != 3 {
			t.Errorf("the output is %q, with %d skipped", got, skipped)
		}
	}
}

func TestTheRecordLimit(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 300<<10)
	d := withExamples(t, "in", "a\nb\n"+long+"\nc\n")
	job := []string{"examples/sort/job.toml", "--set", "input=in", "--set", "output=out"}
	d.Launch(2, append(job, "--memory", "1MiB")...).Want(1, "in:3", "larger than the limit of 256 KiB (raise it with --max-record)")
	wantOnly(t, d, "examples", "in")
	d.Launch(2, append(job, "--memory", "1MiB", "--max-record", "300KiB")...).Want(0)
	jobtest.SameOrder(t, "lines", d.Lines("out"), []string{"a", "b", "c", long})
}
