package order_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	"github.com/watershed-hpc/watershed/streams"
)

var kinds = []string{"inner", "left", "right", "outer"}

// plainJoin is the definition of join, for values of two fields on the left and three on the right.
func plainJoin(kind string, left, right []string) []string {
	byKey := func(lines []string) map[string][]string {
		m := map[string][]string{}
		for _, line := range lines {
			key, value, _ := strings.Cut(line, "\t")
			m[key] = append(m[key], value)
		}
		return m
	}
	lefts, rights := byKey(left), byKey(right)
	var out []string
	for key, values := range lefts {
		partners := rights[key]
		if partners == nil && (kind == "left" || kind == "outer") {
			partners = []string{"\t\t"}
		}
		for _, l := range values {
			for _, r := range partners {
				out = append(out, key+"\t"+l+"\t"+r)
			}
		}
	}
	for _, line := range right {
		if key, r, _ := strings.Cut(line, "\t"); lefts[key] == nil && (kind == "right" || kind == "outer") {
			out = append(out, key+"\t\t\t"+r)
		}
	}
	return sorted(out)
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

// side makes n lines with keys below keys, and hot more under the empty key.
func side(n, keys, hot int, value string) []string {
	r := rand.New(rand.NewPCG(uint64(n), uint64(len(value))))
	lines := make([]string, n+hot)
	for i := range lines {
		if lines[i] = fmt.Sprint("\t", i, value); i < n {
			lines[i] = fmt.Sprint(r.IntN(keys), lines[i])
		}
	}
	r.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	return lines
}

func TestJoin(t *testing.T) {
	const l, r = "\tleft-left-left-left", "\tright\tright-right-right"
	long := strings.Repeat("x", 400)
	for name, in := range map[string][2][]string{
		"both small":  {side(50, 40, 0, l), side(60, 40, 0, r)},
		"left small":  {side(100, 200, 0, l), side(6000, 150, 0, r)},
		"right small": {side(6000, 150, 0, l), side(100, 200, 0, r)},
		"both large":  {side(5000, 5000, 0, l), side(6000, 5000, 0, r)},
		"hot left":    {side(600, 900, 6000, l), side(700, 900, 2, r)},
		"hot right":   {side(600, 900, 2, l), side(700, 900, 6000, r)},
		"hot alone":   {side(600, 900, 6000, l), side(700, 900, 0, r)},
		"hot both":    {side(10, 20, 60, l+long), side(10, 20, 60, r+long)},
	} {
		for _, kind := range kinds {
			t.Run(name+"/"+kind, func(t *testing.T) {
				want := plainJoin(kind, in[0], in[1])
				for _, memory := range []int64{tiny, ample} {
					result := run(t, "join", options{"kind": kind}, memory, in[0], in[1])
					expectLines(t, sorted(result.Out[0]), want)
					if spilled := result.Counters[filters.SpilledBytes]; memory == ample && spilled > 0 || memory == tiny && name == "both large" && spilled == 0 {
						t.Errorf("%d bytes were spilled from a share of %d", spilled, memory)
					}
				}
			})
		}
	}
}

func TestSmallSideEndsLast(t *testing.T) {
	left, right := side(6000, 150, 0, "\tleft-left-left-left-left"), side(100, 200, 0, "\tr\tr")
	spec := filtertest.Spec(t, "join", options{"kind": "outer"})
	spec.In[1].After = "left"
	result, err := filtertest.Run(t, spec, filtertest.Case{In: [][]string{left, right}, Setup: func(c *filters.Context) { c.Memory = tiny }})
	if err != nil {
		t.Fatal(err)
	}
	expectLines(t, sorted(result.Out[0]), plainJoin("outer", left, right))
}

func TestWidthOfAMissingSide(t *testing.T) {
	for _, c := range []struct {
		options           options
		left, right, want []string
	}{
		{options{}, []string{"a", "b"}, []string{"b\t1", "c\t2\t3"}, []string{"a\t\t\t", "b\t\t1", "c\t\t2\t3"}},
		{options{}, []string{"a\t1"}, nil, []string{"a\t1\t"}},
		{options{"right_fields": int64(3)}, []string{"a\t1"}, nil, []string{"a\t1\t\t\t"}},
		{options{"left_fields": int64(2)}, []string{"a\t1"}, []string{"b\t2"}, []string{"a\t1\t", "b\t\t\t2"}},
	} {
		c.options["kind"] = "outer"
		expectLines(t, sorted(run(t, "join", c.options, tiny, c.left, c.right).Out[0]), c.want)
	}
}

func TestInstancesAgreeOnWidths(t *testing.T) {
	left, right := []string{"a\t1\t2"}, []string{"b\t3\t4\t5"}
	shares := [][][]string{{left, nil}, {nil, right}, {nil, nil}}
	var mu sync.Mutex
	var given [][]byte
	var got []string
	var asked, done sync.WaitGroup
	asked.Add(len(shares))
	spec := filtertest.Spec(t, "join", options{"kind": "outer"})
	for _, in := range shares {
		done.Go(func() {
			arrive := sync.OnceFunc(asked.Done)
			defer arrive()
			result, err := filtertest.Run(t, spec, filtertest.Case{In: in, Setup: func(c *filters.Context) {
				c.Agree = func(mine []byte) ([][]byte, error) {
					mu.Lock()
					given = append(given, mine)
					mu.Unlock()
					arrive()
					asked.Wait()
					return given, nil
				}
			}})
			if err != nil {
				t.Error(err)
			}
			mu.Lock()
			defer mu.Unlock()
			got = append(got, result.Out[0]...)
		})
	}
	done.Wait()
	if len(given) != len(shares) {
		t.Errorf("%d of %d instances took part", len(given), len(shares))
	}
	expectLines(t, sorted(got), plainJoin("outer", left, right))
}

func TestJoinRouting(t *testing.T) {
	const key, all, spread = streams.ByKey, streams.Broadcast, streams.Scattered
	for in, accepted := range map[[2]streams.Spread]string{
		{key, key}: "inner left right outer", {spread, all}: "inner left", {key, all}: "inner left", {all, streams.Local}: "inner right",
		{all, all}: "", {key, spread}: "", {streams.Ranged, streams.Ranged}: "",
	} {
		for _, kind := range kinds {
			err := filtertest.Spec(t, "join", options{"kind": kind}).Check(in[:])
			if (err == nil) != strings.Contains(accepted, kind) {
				t.Errorf("%s join with spreads %v: got %v", kind, in, err)
			}
		}
	}
}
