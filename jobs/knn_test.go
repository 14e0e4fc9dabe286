package jobs_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

// classify is the brute-force answer for lines of test points.
func classify(train, test []string, k int) (answers []string) {
	type neighbour struct {
		distance float64
		label    string
	}
	points := make([][]float64, len(train))
	for i, line := range train {
		points[i] = coordinates(line[:strings.LastIndexByte(line, ',')])
	}
	for _, line := range test {
		all, at := make([]neighbour, len(train)), coordinates(line)
		for i, point := range points {
			all[i].label = train[i][strings.LastIndexByte(train[i], ',')+1:]
			for j, x := range point {
				all[i].distance += float64((x - at[j]) * (x - at[j])) // the conversion forbids fusing
			}
		}
		slices.SortFunc(all, func(a, b neighbour) int {
			return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.label, b.label))
		})
		votes := map[string]int{}
		for _, n := range all[:k] {
			votes[n.label]++
		}
		winner := slices.MaxFunc(slices.Sorted(maps.Keys(votes)), func(a, b string) int { return votes[a] - votes[b] })
		answers = append(answers, line+"\t"+winner)
	}
	return answers
}

func coordinates(line string) (point []float64) {
	for field := range strings.SplitSeq(line, ",") {
		x, _ := strconv.ParseFloat(field, 64)
		point = append(point, x)
	}
	return point
}

// gridPoints lie on so coarse a grid that many distances tie.
func gridPoints(random *rand.Rand, n, dimensions int) (lines []string) {
	for range n {
		var fields []string
		for range dimensions {
			fields = append(fields, fmt.Sprint(float64(random.IntN(2+40/dimensions))/2))
		}
		lines = append(lines, strings.Join(fields, ","))
	}
	return lines
}

func TestBothClassifiersMatchBruteForce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ dimensions, k, ranks int }{{2, 4, 3}, {32, 7, 2}, {2, 1, 0}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(5, 6))
			train, test := gridPoints(random, 900, c.dimensions), gridPoints(random, 120, c.dimensions)
			test = slices.Concat(test, train[:10], test[:30], test[:5])
			for i := range train {
				train[i] += "," + []string{"9", "10", "elm", "Oak"}[random.IntN(4)]
			}
			want := classify(train, test, c.k)
			d := withExamples(t, "train", jobtest.Text(train), "test", jobtest.Text(test))
			for _, job := range []string{"job", "replicated"} {
				d.Launch(c.ranks, "examples/knn/"+job+".toml", "--set", "train=train", "--set", "test=test",
					"--set", fmt.Sprint("k=", c.k), "--set", "output="+job).Want(0)
				jobtest.SameLines(t, job, d.Lines(job), want)
			}
		})
	}
}
