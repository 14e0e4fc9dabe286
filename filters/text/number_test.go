package text

import (
	"slices"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	"github.com/watershed-hpc/watershed/streams"
)

func TestNumberGoesByPlace(t *testing.T) {
	want := []string{"1:0\ta", "1:2\t", "1:3\tb\tc", "1:7\ta"}
	for instance := range 3 {
		result, err := filtertest.Run(t, filtertest.Spec(t, "number", nil), filtertest.Case{
			In: [][]string{{"a", "", "b\tc", "a"}}, BatchLen: instance + 1,
			Setup: func(c *filters.Context) { c.Instance = instance },
		})
		if err != nil || !slices.Equal(result.Out[0], want) {
			t.Errorf("instance %d: got %q, %v; want %q", instance, result.Out[0], err, want)
		}
	}
}

func TestNumberIsUnique(t *testing.T) {
	ids := map[string]bool{}
	out := streams.NewWriter(100, func(b *streams.Batch) error {
		for _, r := range b.All() {
			ids[string(r.Key)] = true
		}
		return nil
	})
	sent := 0
	for i, place := range [][2]int{{1, 11}, {11, 1}, {1, 1}} {
		f, _ := filtertest.Spec(t, "number", nil).Start(&filters.Context{Node: place[0], Instance: place[1], Out: []*streams.Writer{out}})
		in := streams.NewWriter(100, func(b *streams.Batch) error { return f.Process(0, b) })
		for range 12 { // records with no origin, then several with the same
			_ = in.Emit([]byte("x"), nil)
			sent++
		}
		for range 3 {
			_ = in.EmitFrom(streams.Origin{File: 1, Offset: int64(i)}, streams.Record{})
			sent++
		}
		if err := in.Flush(); err != nil {
			t.Fatal(err)
		}
	}
	if err := out.Flush(); err != nil || len(ids) != sent {
		t.Errorf("%d records got the ids %v (%v)", sent, ids, err)
	}
}
