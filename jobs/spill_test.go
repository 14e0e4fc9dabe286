package jobs_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

// table makes "key⇥value" lines, of which so many in ten have one key.
func table(seed uint64, n, skew int) (lines []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range n {
		key := fmt.Sprint("k", random.IntN(n))
		if random.IntN(10) < skew {
			key = "k5"
		}
		lines = append(lines, fmt.Sprintf("%s\t%030d", key, random.IntN(n)))
	}
	return lines
}

func column(lines []string, i int) (fields []string) {
	for _, line := range lines {
		fields = append(fields, strings.Split(line, "\t")[i])
	}
	return fields
}

func valuesByKey(lines []string) map[string][]string {
	values := map[string][]string{}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "\t")
		values[key] = append(values[key], value)
	}
	return values
}

// tightly runs a job on far too little memory, with even keys and then with
// nine records in ten under one. It has the files left and right to read.
func tightly(t *testing.T, job string, check func(t *testing.T, d jobtest.Dir, left, right []string)) {
	t.Parallel()
	for _, skew := range []int{0, 9} {
		t.Run(fmt.Sprint("skew=", skew), func(t *testing.T) {
			t.Parallel()
			left, right := table(1, 50_000, skew), append(table(2, 20_000, 0), "k5\tone", "k5\ttwo")
			d, scratch := jobtest.NewDir(t, "job.toml", job, "left", jobtest.Text(left), "right", jobtest.Text(right)), jobtest.NewDir(t)
			d.Launch(2, "job.toml", "--memory", "512KiB", "--scratch", scratch.Path(""), "--stats", "stats.json").Want(0, "spilled to disk")
			if spilled := d.Stats("stats.json").SpilledBytes; spilled < 1<<20 {
				t.Errorf("only %d bytes were spilled", spilled)
			}
			wantOnly(t, scratch)
			check(t, d, left, right)
		})
	}
}

// through is the part of a job that passes the file left through a filter.
func through(use string) string {
	return fmt.Sprintf(`filters.%[1]s.use = %[1]q
		streams.to-%[1]s = {read = "left", to = %[1]q}
		streams.from-%[1]s = {from = %[1]q, write = %[1]q}`+"\n", use)
}

func TestSortingMoreThanMemory(t *testing.T) {
	tightly(t, through("sort"), func(t *testing.T, d jobtest.Dir, left, _ []string) {
		jobtest.SameOrder(t, "sort", d.Lines("sort"), slices.Sorted(slices.Values(left)))
		for i, part := range d.Parts("sort") {
			if n := strings.Count(part, "\n"); n < len(left)*45/100 {
				t.Errorf("part %d of 2 has %d lines of %d", i, n, len(left))
			}
		}
	})
}

func TestAggregatingMoreThanMemory(t *testing.T) {
	job := through("count") + through("distinct") + through("first") + through("group")
	tightly(t, job, func(t *testing.T, d jobtest.Dir, left, _ []string) {
		jobtest.SameLines(t, "count", d.Lines("count"), tally(column(left, 0)))
		jobtest.SameLines(t, "distinct", d.Lines("distinct"), slices.Compact(slices.Sorted(slices.Values(left))))
		var first []string
		for key, values := range valuesByKey(left) {
			first = append(first, key+"\t"+slices.Min(values))
		}
		jobtest.SameLines(t, "first", d.Lines("first"), first)
		grouped := d.Lines("group")
		jobtest.SameLines(t, "group", grouped, left)
		if runs := len(slices.Compact(column(grouped, 0))); runs != len(first) {
			t.Errorf("group gave %d keys in %d runs", len(first), runs)
		}
	})
}

func joined(left, right []string, keepLeft, keepRight bool) (lines []string) {
	lefts, rights := valuesByKey(left), valuesByKey(right)
	for key := range rights {
		if lefts[key] == nil && keepRight {
			lefts[key] = []string{""}
		}
	}
	for key, values := range lefts {
		if rights[key] == nil && keepLeft {
			rights[key] = []string{""}
		}
		for _, l := range values {
			for _, r := range rights[key] {
				lines = append(lines, key+"\t"+l+"\t"+r)
			}
		}
	}
	return lines
}

func TestJoiningMoreThanMemory(t *testing.T) {
	kinds := map[string][2]bool{"inner": {}, "left": {true, false}, "right": {false, true}, "outer": {true, true}}
	var job string
	for kind := range kinds {
		job += fmt.Sprintf(`filters.%[1]s = {use = "join", kind = %[1]q}
			streams.left-%[1]s = {read = "left", to = "%[1]s.left"}
			streams.right-%[1]s = {read = "right", to = "%[1]s.right"}
			streams.%[1]s = {from = %[1]q, write = "%[1]s.tsv"}`+"\n", kind)
	}
	tightly(t, job, func(t *testing.T, d jobtest.Dir, left, right []string) {
		for kind, keep := range kinds {
			jobtest.SameLines(t, kind, d.Lines(kind+".tsv"), joined(left, right, keep[0], keep[1]))
		}
	})
}
