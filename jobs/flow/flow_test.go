package flow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

type numbers = Pair[int, int]

func add(a, b int) int { return a + b }

func readPairs(f *Flow, path string, options ...Option) Stream[numbers] {
	return FlatMap(Read(f, path, options...), func(line string, emit func(numbers)) error {
		key, value, _ := strings.Cut(line, "\t")
		k, keyErr := strconv.Atoi(key)
		v, err := strconv.Atoi(value)
		if keyErr != nil || err != nil {
			return errors.New("want two numbers")
		}
		emit(KV(k, v))
		return nil
	})
}

// randomPairs gives lines, and the values of each key in order.
func randomPairs(n, keys int) (text string, groups map[int][]int) {
	r, groups := rand.New(rand.NewPCG(3, 4)), map[int][]int{}
	var lines []string
	for range n {
		k, v := r.IntN(keys)-keys/2, r.IntN(2000)-1000
		lines, groups[k] = append(lines, tabbed(k, v)), append(groups[k], v)
	}
	for _, values := range groups {
		slices.Sort(values)
	}
	return jobtest.Text(lines), groups
}

func tabbed(fields ...int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(fields), "[]"), " ", "\t")
}

func total(values []int) (sum int) {
	for _, v := range values {
		sum += v
	}
	return sum
}

func run(t *testing.T, d jobtest.Dir, w jobtest.World, build func(*Flow)) jobtest.Result {
	t.Helper()
	var err error
	w.Source, err = newFlow(build, w.Sets).source()
	jobtest.Check(t, err)
	w.Stats = d.Path("stats.json")
	return d.Run(w)
}

// An operatorCase says what a flow writes for one key and its values.
type operatorCase struct {
	build func(s Stream[numbers], out string)
	want  func(k int, values []int) []string
}

func perValue(fn func(k, v int, all []int) string) func(int, []int) []string {
	return func(k int, values []int) (lines []string) {
		for _, v := range values {
			if line := fn(k, v, values); line != "" {
				lines = append(lines, line)
			}
		}
		return lines
	}
}

var withTotal = perValue(func(k, v int, all []int) string { return tabbed(k, v, total(all)) })

var operators = map[string]operatorCase{
	"Map, Filter and Union": {func(s Stream[numbers], out string) {
		positive := Filter(s, func(p numbers) bool { return p.Value > 0 })
		negative := Filter(s, func(p numbers) bool { return p.Value < 0 })
		Write(Union(positive, Map(negative, func(p numbers) numbers { return KV(p.Key, -p.Value) }), Policy("on-demand")), out)
	}, perValue(func(k, v int, _ []int) string { return map[bool]string{true: tabbed(k, max(v, -v))}[v != 0] })},
	"ReduceByKey": {func(s Stream[numbers], out string) { Write(ReduceByKey(s, add, Codec("zstd")), out) },
		func(k int, values []int) []string { return []string{tabbed(k, total(values))} }},
	"ReduceByKey of slices under long keys": {func(s Stream[numbers], out string) {
		lists := Map(s, func(p numbers) Pair[[6]int, []int] {
			return KV([6]int{p.Key, p.Key, p.Key, p.Key, p.Key, p.Key}, []int{p.Value})
		})
		merged := ReduceByKey(lists, func(a, b []int) []int { return append(a, b...) })
		Write(Map(merged, func(p Pair[[6]int, []int]) []int { return []int{p.Key[5], len(p.Value), total(p.Value)} }), out)
	}, func(k int, values []int) []string { return []string{tabbed(k, len(values), total(values))} }},
	"GroupByKey": {func(s Stream[numbers], out string) { Write(GroupByKey(s, Policy("range")), out) },
		func(k int, values []int) []string { return []string{tabbed(append([]int{k}, values...)...)} }},
	"Join":           {func(s Stream[numbers], out string) { Write(Join(s, ReduceByKey(s, add)), out) }, withTotal},
	"broadcast Join": {func(s Stream[numbers], out string) { Write(Join(s, ReduceByKey(s, add), Policy("broadcast")), out) }, withTotal},
	"Sort": {func(s Stream[numbers], out string) { Write(Sort(s), out) },
		perValue(func(k, v int, _ []int) string { return tabbed(k, v) })},
	"MapWithState": {func(s Stream[numbers], out string) {
		Write(MapWithState(s, func(k, v int, sum *int) numbers { *sum += v; return KV(k, *sum) }), out)
	}, func(k int, values []int) (lines []string) {
		for i := range values {
			lines = append(lines, tabbed(k, total(values[:i+1])))
		}
		return lines
	}},
	"Broadcast": {func(s Stream[numbers], out string) {
		Write(Broadcast(s, ReduceByKey(s, add), func(p numbers, sums []numbers, emit func([3]int)) error {
			emit([3]int{p.Key, p.Value, sums[slices.IndexFunc(sums, func(q numbers) bool { return q.Key == p.Key })].Value})
			return nil
		}), out)
	}, withTotal},
	"Iterate to a limit, with a static side": {func(s Stream[numbers], out string) {
		Write(Iterate(ReduceByKey(s, add), 3, func(sums Stream[numbers]) Stream[numbers] { return ReduceByKey(Union(sums, s), add) }, nil), out)
	}, func(k int, values []int) []string { return []string{tabbed(k, 4*total(values))} }},
	"Iterate until done": {func(s Stream[numbers], out string) {
		step := func(s Stream[numbers]) Stream[numbers] {
			return Map(s, func(p numbers) numbers { return KV(p.Key, p.Value+300) })
		}
		Write(Iterate(s, 0, step, func(p numbers) bool { return p.Value > 1000 }, Policy("round-robin")), out)
	}, perValue(func(k, v int, _ []int) string { return tabbed(k, v+300*((1000-v)/300+1)) })},
	"Window": {func(s Stream[numbers], out string) {
		samples := Map(s, func(p numbers) Pair[int, Sample] {
			return KV(p.Key, Sample{time.Unix(int64(p.Value), 0), float64(p.Value)})
		})
		sums := Window(samples, Windows{Size: 1000 * time.Second, Aggregate: "sum"})
		Write(Map(sums, func(p Pair[int, Sample]) [3]int { return [3]int{p.Key, int(p.Value.Time.Unix()), int(p.Value.Value)} }), out)
	}, func(k int, values []int) (lines []string) {
		zero, _ := slices.BinarySearch(values, 0)
		for start, part := range map[int][]int{-1000: values[:zero], 0: values[zero:]} {
			if len(part) > 0 {
				lines = append(lines, tabbed(k, start, total(part)))
			}
		}
		return lines
	}},
}

func (c operatorCase) check(t *testing.T, d jobtest.Dir, w jobtest.World, groups map[int][]int) {
	t.Helper()
	run(t, d, w, func(f *Flow) { c.build(readPairs(f, d.Path("in")), d.Path("out")) }).Want(0)
	var want []string
	for _, k := range slices.Sorted(maps.Keys(groups)) {
		want = append(want, c.want(k, groups[k])...)
	}
	if strings.HasSuffix(t.Name(), "Sort") {
		jobtest.SameOrder(t, "output", d.Lines("out"), want)
	} else {
		jobtest.SameLines(t, "output", d.Lines("out"), want)
	}
}

func TestOperators(t *testing.T) {
	text, groups := randomPairs(3000, 700)
	for name, c := range operators {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.check(t, jobtest.NewDir(t, "in", text), jobtest.World{}, groups)
			c.check(t, jobtest.NewDir(t, "in", text), jobtest.World{Ranks: 3, Slots: 2, Hosts: 2, MaxFrame: 512}, groups)
			d, w := jobtest.NewDir(t, "in", text), jobtest.World{Ranks: 2}
			w.Checkpoint = d.Path("saved")
			c.check(t, d, w, groups)
		})
	}
}

func TestStateLargerThanMemorySpills(t *testing.T) {
	text, groups := randomPairs(200_000, 400_000)
	for _, name := range []string{"ReduceByKey", "ReduceByKey of slices under long keys", "MapWithState", "Join", "Sort"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, w := jobtest.NewDir(t, "in", text), jobtest.World{Ranks: 2}
			w.Memory = 2 << 20
			operators[name].check(t, d, w, groups)
			if d.Stats("stats.json").SpilledBytes == 0 {
				t.Error("nothing was spilled")
			}
		})
	}
}

func TestOperatorsAreFusedAndCombined(t *testing.T) {
	text, groups := randomPairs(5000, 10)
	d, w := jobtest.NewDir(t, "in", text), jobtest.World{Ranks: 2}
	w.Sets = []string{"streams.reduce.transport=tcp"}
	operators["ReduceByKey"].check(t, d, w, groups)
	stats := d.Stats("stats.json")
	if s := stats.Streams["reduce"]; len(stats.Filters) != 2 || s.Records != 20 || s.Bytes["tcp"] == 0 {
		t.Errorf("filters %v, and stream %+v", stats.Filters, s)
	}
}

func TestFailuresWhileRunning(t *testing.T) {
	d := jobtest.NewDir(t, "in", "1\t2\nthree\n", "one key", strings.Repeat("1\t1\n", 300_000))
	w := jobtest.World{Ranks: 2}
	run(t, d, w, func(f *Flow) { Write(readPairs(f, d.Path("in")), "-") }).Want(1, "in:2", "want two numbers")
	if r := run(t, d, w, func(f *Flow) { Write(readPairs(f, d.Path("in"), Set("skip_bad", 1)), "-") }).Want(0); r.Stdout != "1\t2\n" {
		t.Errorf("got %q", r.Stdout)
	}
	w.Memory = 2 << 20
	run(t, d, w, func(f *Flow) { Write(GroupByKey(readPairs(f, d.Path("one key"))), "-") }).Want(1, "the values of one key in GroupByKey must fit in memory")
	run(t, d, w, func(f *Flow) {
		s := readPairs(f, d.Path("one key"))
		Write(Broadcast(s, s, func(numbers, []numbers, func(int)) error { return nil }), "-")
	}).Want(1, "the side input of Broadcast must fit in memory")
}

func TestMistakesAreRefused(t *testing.T) {
	same := func(s Stream[numbers]) Stream[numbers] { return s }
	for message, build := range map[string]func(s Stream[numbers]){
		"has no Write":                       func(Stream[numbers]) {},
		"would change the answer":            func(s Stream[numbers]) { Write(ReduceByKey(s, add, Policy("round-robin")), "-") },
		`streams.sort: unknown transport`:    func(s Stream[numbers]) { Write(Sort(s, Transport("smh")), "-") },
		"carries Go values":                  func(s Stream[numbers]) { Write(Sort(s, Codec("words")), "-") },
		`two operators have the name "read"`: func(s Stream[numbers]) { Write(s, "-", Name("read")) },
		"map[int]int is not a boolean":       func(s Stream[numbers]) { Write(Map(s, func(numbers) []map[int]int { return nil }), "-") },
		"no value could ever leave it":       func(s Stream[numbers]) { Write(Iterate(s, 0, same, nil), "-") },
		"closes no cycle": func(s Stream[numbers]) {
			Write(Iterate(s, 2, func(Stream[numbers]) Stream[numbers] { return s }, nil), "-")
		},
		"cannot be inside another": func(s Stream[numbers]) {
			Write(Iterate(s, 2, func(s Stream[numbers]) Stream[numbers] { return Iterate(s, 2, same, nil) }, nil), "-")
		},
	} {
		if _, err := Load(func(f *Flow) { build(readPairs(f, "in")) }); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const name = `a "${b}" $${c}`
	d := jobtest.NewDir(t, name, "x\ty\\n\n")
	if r := run(t, d, jobtest.World{}, func(f *Flow) { Write(Read(f, Param(f, "input", d.Path(name))), "-") }).Want(0); r.Stdout != "x\ty\\n\n" {
		t.Errorf("got %q", r.Stdout)
	}
}

func TestAFollowedFileIsProcessedAsItGrows(t *testing.T) {
	d := jobtest.NewDir(t, "in", "1\t5\n")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	time.AfterFunc(jobtest.Patience/2, stop)
	var grown atomic.Bool
	r := run(t, d, jobtest.World{Ranks: 2, Context: func(int) context.Context { return ctx }}, func(f *Flow) {
		Write(MapWithState(readPairs(f, d.Path("in"), Set("follow", true)), func(_, v int, sum *int) int {
			if *sum += v; grown.Swap(true) {
				stop()
			} else if file, err := os.OpenFile(d.Path("in"), os.O_APPEND|os.O_WRONLY, 0); err == nil {
				fmt.Fprintln(file, "1\t2")
				file.Close()
			}
			return *sum
		}), "-")
	})
	jobtest.SameOrder(t, "sums", jobtest.Lines(r.Want(0).Stdout), []string{"5", "7"})
}
