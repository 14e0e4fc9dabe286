package flow

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

type tree struct {
	name     string
	n        int64
	x        float64
	small    [2]uint8
	raw      []byte
	at       time.Time
	weights  []float32
	children []tree
}

func randomTree(r *rand.Rand, depth int) tree {
	t := tree{
		name:  []string{"", "\x00", "a", "a\x00", "a\x00\x01", "a\x01", "a\t\n", "\xff"}[r.IntN(8)],
		n:     []int64{math.MinInt64, -257, -256, -2, -1, 0, 255, 256, math.MaxInt64}[r.IntN(9)],
		x:     []float64{math.Inf(-1), -1.5, -1e-300, 0, 2, math.Inf(1)}[r.IntN(6)],
		small: [2]uint8{0, uint8(r.IntN(2) * 200)},
		raw:   [][]byte{nil, {0}, {0, 0}}[r.IntN(3)],
		at:    time.Unix(int64(r.IntN(2)-1), int64(r.IntN(2))).UTC(),
	}
	for range r.IntN(11) {
		t.weights = append(t.weights, r.Float32())
	}
	for range r.IntN(3*depth + 1) {
		t.children = append(t.children, randomTree(r, depth-1))
	}
	return t
}

func compareTrees(a, b tree) int {
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.n, b.n), cmp.Compare(a.x, b.x), bytes.Compare(a.small[:], b.small[:]),
		bytes.Compare(a.raw, b.raw), a.at.Compare(b.at), slices.Compare(a.weights, b.weights), slices.CompareFunc(a.children, b.children, compareTrees))
}

func TestValuesComeBackAndSortNaturally(t *testing.T) {
	r, c := rand.New(rand.NewPCG(1, 2)), newCodec[tree](&Flow{}, false).fork()
	var all []tree
	for range 3000 {
		x := randomTree(r, 2)
		if got, rest := c.next(c.encode(x)); !reflect.DeepEqual(got, x) || len(rest) > 0 {
			t.Fatalf("got %v and %q, want %v", got, rest, x)
		}
		all = append(all, x)
	}
	slices.SortFunc(all, compareTrees)
	for i, b := range all[1:] {
		if got, want := bytes.Compare(bytes.Clone(c.encode(all[i])), c.encode(b)), compareTrees(all[i], b); got != want {
			t.Fatalf("%v and %v compare as %d, want %d", all[i], b, got, want)
		}
	}
}

func TestBothZerosAreOneKey(t *testing.T) {
	keys, values, minus := newCodec[float64](&Flow{}, true).fork(), newCodec[float64](&Flow{}, false).fork(), math.Copysign(0, -1)
	if !bytes.Equal(bytes.Clone(keys.encode(0)), keys.encode(minus)) {
		t.Error("the keys differ")
	}
	if !math.Signbit(values.decode(values.encode(minus))) || !math.IsNaN(values.decode(values.encode(math.NaN()))) {
		t.Error("a value has changed")
	}
}

func TestFlatValuesAllocateNothing(t *testing.T) {
	c := newCodec[Pair[uint64, [2]float64]](&Flow{}, false).fork()
	x := KV(uint64(math.MaxUint64), [2]float64{1, 2})
	if n := testing.AllocsPerRun(100, func() { x = c.decode(c.encode(x)) }); n > 0 || x.Key != math.MaxUint64 {
		t.Errorf("%v allocations, and %v", n, x)
	}
}
