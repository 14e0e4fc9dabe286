package filtertest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	"github.com/watershed-hpc/watershed/streams"
)

// outsideTests stands in for the *testing.T that a test has.
type outsideTests struct{ testing.TB }

func (outsideTests) Helper()                  {}
func (outsideTests) Context() context.Context { return context.Background() }
func (outsideTests) TempDir() string          { return os.TempDir() }

func ExampleLines() {
	var t outsideTests
	swap := filters.Map(func(r streams.Record, out *streams.Writer) error { return out.Emit(r.Value, r.Key) })
	fmt.Printf("%q\n", filtertest.Lines(t, swap, "river\tAlder", "hill\tBirch"))
	// Output: ["Alder\triver" "Birch\thill"]
}

func TestAFilterThatKeepsLentBytesIsExposed(t *testing.T) {
	spec := filters.Spec{In: []filters.Port{{Name: "in"}}, Out: []string{"out"}, Start: func(c *filters.Context) (filters.Filter, error) {
		var kept []byte
		return filters.Filter{
			Process: func(_ int, b *streams.Batch) error { kept = b.At(0).Key; return nil },
			Finish:  func() error { return c.Out[0].Emit(kept, nil) },
		}, nil
	}}
	if got := filtertest.Lines(t, spec, "lent"); slices.Contains(got, "lent") {
		t.Errorf("the bytes outlived their batch: %q", got)
	}
}

func TestHooksComeInTheEnginesOrder(t *testing.T) {
	var calls []string
	note := func(format string, args ...any) error {
		calls = append(calls, fmt.Sprintf(format, args...))
		return nil
	}
	spec := filters.Spec{In: []filters.Port{{Name: "late", After: "early"}, {Name: "early"}}, Start: func(*filters.Context) (filters.Filter, error) {
		return filters.Filter{
			Process:     func(port int, b *streams.Batch) error { return note("%d: %s", port, b.Line(0)) },
			InputHalted: func(port int) error { return note("%d halted", port) },
			Finish:      func() error { return note("finish") },
			Close:       func() error { return note("close") },
		}, nil
	}}
	if _, err := filtertest.Run(t, spec, filtertest.Case{In: [][]string{{"x"}, {"a", "b"}}, BatchLen: 1}); err != nil {
		t.Fatal(err)
	}
	if want := []string{"1: a", "1: b", "1 halted", "0: x", "0 halted", "finish", "close"}; !slices.Equal(calls, want) {
		t.Errorf("got %q, want %q", calls, want)
	}
}

func TestBadRecordsFailOrAreSetAside(t *testing.T) {
	cause := errors.New("no good")
	spec := filters.Spec{In: []filters.Port{{Name: "in"}}, Start: func(c *filters.Context) (filters.Filter, error) {
		return filters.Filter{Process: func(_ int, b *streams.Batch) error { return c.Bad(b, 1, cause) }}, nil
	}}
	in := [][]string{{"good", "bad"}}
	if _, err := filtertest.Run(t, spec, filtertest.Case{In: in}); !errors.Is(err, cause) {
		t.Errorf("got %v, want %v", err, cause)
	}
	if result, err := filtertest.Run(t, spec, filtertest.Case{In: in, SkipBad: true}); err != nil || !slices.Equal(result.Skipped, []string{"bad"}) {
		t.Errorf("got %q and %v, want the bad one set aside", result.Skipped, err)
	}
}
