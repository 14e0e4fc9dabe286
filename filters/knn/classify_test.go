package knn

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	"github.com/watershed-hpc/watershed/streams"
)

// bruteForce shares no code with the filters. It returns sorted lines.
func bruteForce(train, test []string, k int) (lines []string) {
	type neighbour struct {
		x        []float64
		label    string
		distance float64
	}
	parse := func(fields []string) (x []float64) {
		for _, field := range fields {
			v, _ := strconv.ParseFloat(field, 64)
			x = append(x, v)
		}
		return x
	}
	var all []neighbour
	for _, line := range train {
		fields := strings.Split(line, ",")
		all = append(all, neighbour{x: parse(fields[:len(fields)-1]), label: fields[len(fields)-1]})
	}
	for _, line := range test {
		q := parse(strings.Split(line, ","))
		for i := range all {
			all[i].distance = 0
			for d, x := range all[i].x {
				all[i].distance += float64((q[d] - x) * (q[d] - x))
			}
		}
		slices.SortFunc(all, func(a, b neighbour) int {
			return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.label, b.label))
		})
		votes, best := map[string]int{}, ""
		for _, n := range all[:min(k, len(all))] {
			votes[n.label]++
		}
		for label, n := range votes {
			if n > votes[best] || n == votes[best] && label < best {
				best = label
			}
		}
		lines = append(lines, line+"\t"+best)
	}
	slices.Sort(lines)
	return lines
}

// A job runs knn-compare's instances one after the other, then one knn-merge.
type job struct {
	k, mergeK  int
	instances  int
	replicated bool
	skipBad    bool
	memory     int64                    // of knn-merge
	id         func(inst, i int) string // of test line i; by default, i
	shuffle    *rand.Rand               // of the candidates
}

func (j job) candidates(t testing.TB, train, test []string) (records []streams.Record, skipped []string, err error) {
	spec := filtertest.Spec(t, "knn-compare", map[string]any{"k": j.k})
	instances := max(j.instances, 1)
	for instance := range instances {
		in := [][]string{train, nil}
		for i, line := range test {
			id := strconv.Itoa(i)
			if j.id != nil {
				id = j.id(instance, i)
			}
			in[testPort] = append(in[testPort], id+"\t"+line)
		}
		whole, split := testPort, trainPort
		if j.replicated {
			whole, split = split, whole
		}
		n := len(in[split])
		in[split] = in[split][n*instance/instances : n*(instance+1)/instances]
		result, err := filtertest.Run(t, spec, filtertest.Case{In: in, BatchLen: 150, SkipBad: j.skipBad, Setup: func(c *filters.Context) {
			c.Instance, c.Instances, c.In[whole] = instance, instances, streams.Broadcast
		}})
		if err != nil {
			return nil, nil, err
		}
		for _, line := range result.Out[0] {
			records = append(records, streams.ParseLine([]byte(line)))
		}
		skipped = append(skipped, result.Skipped...)
	}
	return records, skipped, nil
}

// merge feeds rows, since candidates may hold the bytes that end a line.
func (j job) merge(t testing.TB, records []streams.Record) (*filtertest.Result, error) {
	options := map[string]any{}
	if j.mergeK != 0 {
		options["k"] = j.mergeK
	}
	spec := filtertest.Spec(t, "knn-merge", options)
	start := spec.Start
	spec.In = nil
	spec.Start = func(c *filters.Context) (filters.Filter, error) {
		c.Memory = cmp.Or(j.memory, c.Memory)
		f, err := start(c)
		f.Produce = func() error {
			w := streams.NewWriter(c.MaxRecord, func(b *streams.Batch) error { return f.Process(0, b) })
			for _, r := range records {
				_ = w.Emit(r.Key, r.Value) // the error sticks
			}
			return w.Flush()
		}
		return f, err
	}
	return filtertest.Run(t, spec, filtertest.Case{})
}

func (j job) run(t testing.TB, train, test []string) (*filtertest.Result, error) {
	records, skipped, err := j.candidates(t, train, test)
	if err != nil {
		return nil, err
	}
	if j.shuffle != nil {
		j.shuffle.Shuffle(len(records), func(a, b int) { records[a], records[b] = records[b], records[a] })
	}
	result, err := j.merge(t, records)
	result.Skipped = skipped
	slices.Sort(result.Out[0])
	return result, err
}

func (j job) check(t *testing.T, train, test, want []string) *filtertest.Result {
	t.Helper()
	result, err := j.run(t, train, test)
	if err != nil {
		t.Fatalf("%+v: %v", j, err)
	}
	if diff := gocmp.Diff(want, result.Out[0]); diff != "" {
		t.Fatalf("%+v: (-want +got)\n%s", j, diff)
	}
	return result
}

// shapes give coordinates that are hard in different ways.
var shapes = map[string]func(r *rand.Rand) float64{
	"normal":       func(r *rand.Rand) float64 { return r.NormFloat64() },
	"ties":         func(r *rand.Rand) float64 { return float64(r.IntN(3)) },
	"near ties":    func(r *rand.Rand) float64 { return 0.1 * float64(r.IntN(4)) },
	"all equal":    func(*rand.Rand) float64 { return 7 },
	"far clusters": func(r *rand.Rand) float64 { return 1e9*float64(r.IntN(2)) + r.Float64() },
	"below float32": func(r *rand.Rand) float64 {
		return float64(r.IntN(2)) + 1e-9*r.Float64()
	},
	"outliers":  func(r *rand.Rand) float64 { return r.NormFloat64() * math.Pow(1e25, float64(r.IntN(400)/399)) },
	"any scale": func(r *rand.Rand) float64 { return math.Ldexp(r.NormFloat64(), r.IntN(300)-150) },
	"overflow":  func(r *rand.Rand) float64 { return r.NormFloat64() * 4e153 },
	"underflow": func(r *rand.Rand) float64 { return r.NormFloat64() * 1e-162 },
}

// generate makes lines of coordinates, with one of so many labels if there are any.
func generate(r *rand.Rand, shape func(*rand.Rand) float64, n, dims, labels int) (lines []string) {
	for range n {
		var fields []string
		for range dims {
			fields = append(fields, strconv.FormatFloat(shape(r), 'g', -1, 64))
		}
		if labels > 0 {
			fields = append(fields, strconv.Itoa(r.IntN(labels)))
		}
		lines = append(lines, strings.Join(fields, ","))
	}
	return lines
}

func TestEqualsBruteForce(t *testing.T) {
	for name, shape := range shapes {
		for _, dims := range []int{1, 2, 5, 32} {
			t.Run(fmt.Sprint(name, "/", dims), func(t *testing.T) {
				r := rand.New(rand.NewPCG(uint64(dims), uint64(len(name))))
				for _, k := range []int{1, 4, 50} {
					train := generate(r, shape, 1+r.IntN(400), dims, 2+r.IntN(k))
					test := generate(r, shape, 70, dims, 0)
					test = append(test, test[:5]...)
					want := bruteForce(train, test, k)
					job{k: k, mergeK: k}.check(t, train, test, want)
					job{k: k + 3, mergeK: k, instances: 2, replicated: true}.check(t, train, test, want)
					job{k: k, instances: 2 + r.IntN(6), shuffle: r}.check(t, train, test, want)
				}
			})
		}
	}
}

func TestFewTrainingPoints(t *testing.T) {
	train, test := []string{"0,0,b", "1,0,a", "9,9,b"}, []string{"1,0", " 1.0, +0e0 "}
	for _, j := range []job{{k: 5}, {k: math.MaxInt, instances: 7}, {k: 5, instances: 7, replicated: true}} {
		j.check(t, train, test, []string{" 1.0, +0e0 \tb", "1,0\tb"})
	}
}

func TestTiesGoToTheFirstLabel(t *testing.T) {
	for instances := 1; instances <= 3; instances++ {
		job{k: 1, instances: instances}.check(t, []string{"1,a", "-1,B", "1,b"}, []string{"0"}, []string{"0\tB"})
		job{k: 2, instances: instances}.check(t, []string{"1,9", "2,10", "3,9"}, []string{"0"}, []string{"0\t10"})
	}
}

func TestMergeSpills(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	train := generate(r, shapes["normal"], 200, 2, 5)
	test := generate(r, shapes["normal"], 500, 2, 0)
	test = slices.Concat(test, test[:200], slices.Repeat(test[:1], 100))
	want := bruteForce(train, test, 6)
	sameID := func(int, int) string { return "x" }
	for _, j := range []job{
		{memory: 64 << 10},
		{memory: 4 << 10, shuffle: r},
		{memory: 16 << 10, shuffle: r, id: sameID},
		{memory: 1, id: sameID},
		{shuffle: r, id: sameID},
	} {
		j.k, j.instances = 6, 5
		if spilled := j.check(t, train, test, want).Counters[filters.SpilledBytes]; (spilled > 0) != (j.memory > 0) {
			t.Errorf("%+v: spilled %d bytes", j, spilled)
		}
	}
}
