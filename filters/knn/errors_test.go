package knn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	"github.com/watershed-hpc/watershed/streams"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestBadPoints(t *testing.T) {
	train, test, want := []string{"0,0,a", "5,5,b"}, []string{"4,4"}, []string{"4,4\tb"}
	for _, c := range []struct{ train, test, cause string }{
		{train: "x,y,label", cause: "header line"},
		{train: "1,y,c", cause: `training point: coordinate 2, "y", is not a number`},
		{train: "1,NaN,c", cause: "not a finite number"},
		{train: "1,1e999,c", cause: "not a finite number"},
		{train: "1,,c", cause: "coordinate 2 is empty"},
		{train: "1,2, ", cause: "label is empty"},
		{train: "1 2 c", cause: "x1,…,xd,label"},
		{train: "1,2,3,c", cause: `it is 3-dimensional, but the training point "0,0,a" is 2-dimensional`},
		{test: "x,y", cause: "header line"},
		{test: "-inf,0", cause: "test point: coordinate 1"},
		{test: "1", cause: "it is 1-dimensional"},
		{test: "1,2,3", cause: "it is 3-dimensional"},
	} {
		// One of the two added lines is blank.
		train, test := append(train[:2:2], c.train), append([]string{c.test}, test...)
		_, err := job{k: 1}.run(t, train, test)
		wantError(t, err, c.cause)
		if skipped := (job{k: 1, skipBad: true}).check(t, train, test, want).Skipped; len(skipped) != 1 {
			t.Errorf("%+v: set aside %q", c, skipped)
		}
	}
	// Only the instances that have training points can tell that this one is bad.
	job{k: 1, instances: 5, skipBad: true}.check(t, train, []string{"1,2,3", "4,4"}, want)
}

func TestSeparators(t *testing.T) {
	train := []string{"0\t0\tsmall, round", "5,5\tlarge", " 9 , 9 , huge "}
	job{k: 1}.check(t, train, []string{"1\t1", "4,4", "8, 8"}, []string{"1\t1\tsmall, round", "4,4\tlarge", "8, 8\thuge"})
}

func TestWrongJobs(t *testing.T) {
	train, test := []string{"0,0,a", "5,5,b"}, []string{"4,4"}
	mixed := []string{"0,0,a", "5,5,5,b"}
	ownIDs := func(instance, i int) string { return fmt.Sprint(instance, ".", i) }
	for _, c := range []struct {
		job         job
		train, test []string
		cause       string
	}{
		{job{k: 1}, nil, test, "no training points"},
		{job{k: 1, instances: 3, replicated: true}, []string{""}, nil, "no training points"},
		{job{k: 1, instances: 3}, nil, test, "no training points"},
		{job{k: 1, instances: 3}, nil, nil, "no training points"},
		{job{k: 3, mergeK: 4}, train, test, "k is 4, but knn-compare finds only 3"},
		{job{k: 1, instances: 2}, mixed, test, `it is 2-dimensional, but the training point "5,5,5,b" is 3-dimensional`},
		{job{k: 1, instances: 2, skipBad: true}, mixed, test, "2 dimensions and others have 3"},
		{job{k: 1, instances: 3, id: ownIDs}, train, test, "no candidates from 2 of the 3 instances"},
		{job{k: 1, instances: 3, id: ownIDs, memory: 1}, train, test, "no candidates from 2 of the 3 instances"},
	} {
		_, err := c.job.run(t, c.train, c.test)
		wantError(t, err, c.cause)
	}
}

func TestTestPointNeedsID(t *testing.T) {
	spec := filtertest.Spec(t, "knn-compare", map[string]any{"k": 1})
	_, err := filtertest.Run(t, spec, filtertest.Case{In: [][]string{{"1,a"}, {"", "1"}}})
	wantError(t, err, `"1" has no id before a tab (give its stream decoders = ["number"])`)
}

func TestTrainingSetMustFit(t *testing.T) {
	_, err := filtertest.Run(t, filtertest.Spec(t, "knn-compare", map[string]any{"k": 1}), filtertest.Case{
		In:    [][]string{slices.Repeat([]string{"1,2,a"}, 5000)},
		Setup: func(c *filters.Context) { c.Memory = 64 << 10 },
	})
	wantError(t, err, "the training set does not fit: the 64 KiB")
}

func TestRouting(t *testing.T) {
	check := filtertest.Spec(t, "knn-compare", map[string]any{"k": 1}).Check
	wantError(t, check([]streams.Spread{streams.Broadcast, streams.Broadcast}), "both")
	for _, other := range []streams.Spread{streams.Scattered, streams.ByKey, streams.Local, streams.OnDemand, streams.Ranged} {
		wantError(t, check([]streams.Spread{other, other}), "neither")
		if check([]streams.Spread{other, streams.Broadcast}) != nil || check([]streams.Spread{streams.Broadcast, other}) != nil {
			t.Errorf("spread %d is refused beside a broadcast", other)
		}
	}
}

func TestKMustBePositive(t *testing.T) {
	for _, name := range []string{"knn-compare", "knn-merge"} {
		entry, err := filters.Registry.Lookup(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, problems := entry.Build(map[string]any{"k": 0}); len(problems) != 1 || problems[0].Option != "k" {
			t.Errorf("%s: got %v", name, problems)
		}
	}
}

func TestMergeRefusesOtherRecords(t *testing.T) {
	_, err := job{}.merge(t, []streams.Record{streams.ParseLine([]byte("7\t1,2"))})
	wantError(t, err, "does not come from knn-compare")
}

// FuzzReport checks that what parses as candidates can be voted on.
func FuzzReport(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 2))
	records, _, err := job{k: 3}.candidates(f, generate(r, shapes["ties"], 9, 2, 3), []string{"1,1"})
	if err != nil {
		f.Fatal(err)
	}
	for end := range len(records[0].Value) + 1 {
		f.Add(records[0].Value[:end])
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		var r report
		if r.parse(value) != nil || len(r.groups) == 0 {
			return
		}
		var b ballot
		if b.add(r.groups); b.winner(r.k) == nil {
			t.Errorf("%q has no winner", value)
		}
	})
}
