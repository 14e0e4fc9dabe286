package jobs_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

// An exampleCheck looks at what an example has made of its own data.
type exampleCheck func(t *testing.T, d jobtest.Dir)

var examples = map[string]exampleCheck{
	"wordcount/job.toml":  countsWords("out/wordcount"),
	"python/job.toml":     countsWords("out/python"),
	"python/hadoop.toml":  countsWords("out/hadoop"),
	"knn/job.toml":        classifies("out/knn"),
	"knn/replicated.toml": classifies("out/knn-replicated"),
	"csv/job.toml":        sums("out/csv", map[string]int{"Lisbon": 12050 - 2050 + 6400 + 750, "Zürich": 7525 + 120000 + 105025, "Portland, OR": 1800 + 999 + 3300, "Nairobi": 31000 + 4275}),
	"jsonl/job.toml":      sums("out/jsonl", map[string]int{"Lisbon": 12050 - 2050 + 6400, "Zürich": 7525 + 120000, "Portland, OR": 1800 + 999, "Nairobi": 31000 + 4275}),
	"sort/job.toml":       sortsDepths,
	"sweep/job.toml":      sweeps,
	"join/job.toml":       averagesBasins,
	"index/job.toml":      indexes,
	"dedup/job.toml":      dropsRepeatedLines,
	"dedup/by-text.toml":  dropsRepeatedTexts,
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for job, check := range examples {
		t.Run(job, func(t *testing.T) {
			t.Parallel()
			d := withExamples(t)
			if strings.Contains(d.Read("examples/"+job), "python3") {
				jobtest.Need(t, "python3")
			}
			if r := d.Launch(2, "examples/"+job).Want(0); strings.Contains(r.Stderr, "warning") {
				t.Error(r.Stderr)
			}
			check(t, d)
		})
	}
}

// An example counts as tested if it is in the table, or a test of whole jobs
// or one beside itself names it.
func TestEveryExampleIsTested(t *testing.T) {
	root := jobtest.Repository(t, "examples")
	for _, path := range slices.Concat(glob(t, root+"/*/*.toml"), glob(t, root+"/*/job.py")) {
		job := strings.TrimPrefix(path, root+"/")
		names := func(name string) func(string) bool {
			return func(test string) bool {
				text, _ := os.ReadFile(test)
				return strings.Contains(string(text), name)
			}
		}
		beside, _ := filepath.Glob(filepath.Dir(path) + "/*_test.go")
		if !slices.ContainsFunc(slices.Concat(glob(t, "*_test.go"), glob(t, "internal/*test/*_test.go")), names(job)) && !slices.ContainsFunc(beside, names(filepath.Base(job))) && filepath.Dir(job) != "bench" {
			t.Errorf("no test runs examples/%s", job)
		}
	}
}

func TestExamplesFindTheirDataFromAnyFolder(t *testing.T) {
	root := jobtest.Repository(t, "examples")
	for _, path := range slices.Concat(glob(t, root+"/*/*.toml"), glob(t, root+"/*/*.py"), glob(t, root+"/*/main.go"), glob(t, root+"/flow/*/*.go")) {
		text, err := os.ReadFile(path)
		jobtest.Check(t, err)
		if strings.Contains(string(text), `"examples/`) {
			t.Errorf("%s names a file from the top of the repository; start it with ${job_dir}, __file__ or flow.Beside", path)
		}
	}
}

func glob(t *testing.T, pattern string) []string {
	names, _ := filepath.Glob(pattern)
	if names == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	return names
}

// filesIn gives the content of each file in a folder of the examples.
func filesIn(t *testing.T, d jobtest.Dir, folder string) map[string]string {
	files := map[string]string{}
	for _, path := range glob(t, d.Path("examples/"+folder+"/*")) {
		name := filepath.Base(path)
		files[name] = d.Read("examples/" + folder + "/" + name)
	}
	return files
}

func allIn(t *testing.T, d jobtest.Dir, folder string) string {
	return strings.Join(slices.Collect(maps.Values(filesIn(t, d, folder))), "")
}

func countsWords(output string) exampleCheck {
	return func(t *testing.T, d jobtest.Dir) {
		jobtest.SameLines(t, output, d.Lines(output), wordCounts(allIn(t, d, "data")))
	}
}

func classifies(output string) exampleCheck {
	return func(t *testing.T, d jobtest.Dir) {
		jobtest.SameLines(t, output, d.Lines(output), classify(d.Lines("examples/knn/train.csv"), d.Lines("examples/knn/test.csv"), 5))
	}
}

func sums(output string, cents map[string]int) exampleCheck {
	return func(t *testing.T, d jobtest.Dir) { wantSums(t, output, d.Lines(output), cents) }
}

func sortsDepths(t *testing.T, d jobtest.Dir) {
	jobtest.SameOrder(t, "depths", d.Lines("out/sort"), slices.Sorted(slices.Values(d.Lines("examples/sort/depths.tsv"))))
}

func sweeps(t *testing.T, d jobtest.Dir) {
	loop := "while read -r run; do python3 examples/sweep/simulate.py $run; done <examples/sweep/runs.tsv"
	want := d.Start(jobtest.Command{Program: "sh", Args: []string{"-ec", loop}}).Wait().Want(0).Stdout
	jobtest.SameLines(t, "estimates", d.Lines("out/sweep"), jobtest.Lines(want))
}

func readCSV(t *testing.T, d jobtest.Dir, name string) [][]string {
	rows, err := csv.NewReader(strings.NewReader(d.Read(name))).ReadAll()
	jobtest.Check(t, err)
	return rows
}

func averagesBasins(t *testing.T, d jobtest.Dir) {
	total, n := map[string]float64{}, map[string]float64{}
	for _, reading := range readCSV(t, d, "examples/join/readings.csv")[1:] {
		for _, station := range readCSV(t, d, "examples/join/stations.csv")[1:] {
			if flow, err := strconv.ParseFloat(reading[2], 64); err == nil && station[0] == reading[1] {
				total[station[2]] += flow
				n[station[2]]++
			}
		}
	}
	rows := readCSV(t, d, "out/join.csv")
	got, want := []string{strings.Join(rows[0], " ")}, []string{"basin mean_flow"}
	for _, row := range rows[1:] {
		mean, _ := strconv.ParseFloat(row[1], 64)
		got = append(got, fmt.Sprintf("%s %.9f", row[0], mean))
	}
	for _, basin := range slices.Sorted(maps.Keys(n)) {
		want = append(want, fmt.Sprintf("%s %.9f", basin, total[basin]/n[basin]))
	}
	jobtest.SameOrder(t, "means", got, want)
}

func indexes(t *testing.T, d jobtest.Dir) {
	files, entries := filesIn(t, d, "index/texts"), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, w := range column(wordCounts(strings.ToLower(files[name])), 0) {
			entries[w] += "\t" + d.Path("examples/index/texts/"+name)
		}
	}
	var want []string
	for w, paths := range entries {
		want = append(want, w+paths)
	}
	jobtest.SameLines(t, "index", d.Lines("out/index"), want)
}

func dropsRepeatedLines(t *testing.T, d jobtest.Dir) {
	lines := jobtest.Lines(allIn(t, d, "dedup/corpus"))
	jobtest.SameLines(t, "documents", d.Lines("out/dedup"), slices.Compact(slices.Sorted(slices.Values(lines))))
}

func dropsRepeatedTexts(t *testing.T, d jobtest.Dir) {
	type document struct{ Text, ID, Source string }
	parse := func(line string) (doc document) {
		jobtest.Check(t, json.Unmarshal([]byte(line), &doc))
		return doc
	}
	first := map[string]document{}
	for line := range strings.Lines(allIn(t, d, "dedup/corpus")) {
		if doc := parse(line); first[doc.Text].ID == "" || doc.ID < first[doc.Text].ID {
			first[doc.Text] = doc
		}
	}
	var got, want []string
	for _, line := range d.Lines("out/dedup-by-text") {
		got = append(got, fmt.Sprint(parse(line)))
	}
	for _, doc := range first {
		want = append(want, fmt.Sprint(doc))
	}
	jobtest.SameLines(t, "documents", got, want)
}

func TestTheExampleWithItsOwnFiltersCodecAndPolicy(t *testing.T) {
	t.Parallel()
	const last = 200
	var want []string
	for p := 2; p <= last; p++ {
		prime := true
		for q := 2; q < p; q++ {
			prime = prime && p%q != 0
		}
		if n := last / p; prime {
			want = append(want, fmt.Sprintf("%d\t%d\t%d", p, n, p*n*(n+1)/2))
		}
	}
	c := jobtest.Command{Ranks: 3, Program: jobtest.Build(t, "examples/custom"), Args: []string{"examples/custom/job.toml", "--set", fmt.Sprint("last=", last)}}
	jobtest.SameLines(t, "primes", jobtest.Lines(withExamples(t).Start(c).Wait().Want(0).Stdout), want)
}
