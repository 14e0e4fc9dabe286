package order_test

import (
	"cmp"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	_ "github.com/watershed-hpc/watershed/filters/order"
	"github.com/watershed-hpc/watershed/streams"
)

type options = map[string]any

const tiny, ample = 256 << 10, 256 << 20

func run(t *testing.T, name string, o options, memory int64, in ...[]string) *filtertest.Result {
	t.Helper()
	result, err := filtertest.Run(t, filtertest.Spec(t, name, o), filtertest.Case{
		In: in, BatchLen: 100, Setup: func(c *filters.Context) { c.Memory = memory },
	})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func expectLines(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d is %q, want %q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d lines, want %d", len(got), len(want))
	}
}

// expectSorted checks sort, both ways and in and out of memory, and its order for routing.
func expectSorted(t *testing.T, numeric bool, want []string) {
	t.Helper()
	in := slices.Clone(want)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(in), func(i, j int) { in[i], in[j] = in[j], in[i] })
	want = slices.Clone(want)
	for _, reverse := range []bool{false, true} {
		o := options{"numeric": numeric, "reverse": reverse}
		expectLines(t, run(t, "sort", o, tiny, in).Out[0], want)
		expectLines(t, run(t, "sort", o, ample, in).Out[0], want)
		expectLines(t, route(t, o, in), want)
		slices.Reverse(want)
	}
}

// route puts lines in the order that range routing goes by.
func route(t *testing.T, o options, lines []string) []string {
	order := filtertest.Spec(t, "sort", o).In[0].Order
	return slices.SortedFunc(slices.Values(lines), func(a, b string) int {
		return order(streams.ParseLine([]byte(a)), streams.ParseLine([]byte(b)))
	})
}

func TestSortAndGroup(t *testing.T) {
	want := []string{"", "\t", "\ta", "B", "a", "a\t", "a\t\t", "a\t1", "a\t10", "a\t9", "a\x00", "a\x01\t0", "a b", "\xff"}
	expectSorted(t, false, want)
	backwards := slices.Clone(want)
	slices.Reverse(backwards)
	expectLines(t, run(t, "group", nil, tiny, backwards).Out[0], want)

	r := rand.New(rand.NewPCG(3, 4))
	lines := make([]string, 30_000)
	for i := range lines {
		lines[i] = fmt.Sprintf("%d\t%d", r.IntN(1+r.IntN(10)/9*5000), r.IntN(1000))
	}
	slices.Sort(lines)
	expectSorted(t, false, lines)
}

func TestNumericOrder(t *testing.T) {
	expectSorted(t, true, []string{
		"-inf", "-1e999999999999", "-9007199254740993", "-9007199254740992", "-1.5", "-1", "-1e-70", "-1e-71",
		"+0", "-0", "0", "0\t", "0\tb", "0.0\ta", "0e5", "1e-400", ".1", "0.10000000000000000001", " 2", "2.", "10", "1E1",
		"9007199254740992", "9007199254740993", "1e400", "Infinity",
	})

	r := rand.New(rand.NewPCG(5, 6))
	digits := func() string { return "0000019990100500000000000001"[r.IntN(14):][:r.IntN(14)] }
	values := map[string]*big.Rat{}
	var keys []string
	for range 20_000 {
		key := []string{"", "-"}[r.IntN(2)] + digits() + fmt.Sprint(r.IntN(3)) + []string{"", "." + digits()}[r.IntN(2)]
		if r.IntN(2) == 0 {
			key += fmt.Sprint("e", r.IntN(150)-75)
		}
		values[key], _ = new(big.Rat).SetString(key)
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(values[a].Cmp(values[b]), strings.Compare(a, b)) })
	expectSorted(t, true, keys)
}

func TestKeysThatAreNoNumbers(t *testing.T) {
	bad := []string{"", "-", "--1", ".", "0x10", "1 2", "1,5", "1.2.3", "12x", "1e", "1e99999999999999999999", "e5", "nan"}
	o := options{"numeric": true}
	c := filtertest.Case{In: [][]string{slices.Concat([]string{"2"}, bad, []string{"-1"})}}
	if _, err := filtertest.Run(t, filtertest.Spec(t, "sort", o), c); err == nil || err.Error() != `key "" is not a number` {
		t.Errorf("got %v", err)
	}
	c.SkipBad = true
	result, err := filtertest.Run(t, filtertest.Spec(t, "sort", o), c)
	if err != nil {
		t.Fatal(err)
	}
	expectLines(t, result.Skipped, bad)
	expectLines(t, result.Out[0], []string{"-1", "2"})
	expectLines(t, route(t, o, c.In[0]), slices.Concat(bad, []string{"-1", "2"}))
}
