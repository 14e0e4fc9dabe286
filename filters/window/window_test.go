package window_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	"github.com/watershed-hpc/watershed/streams"
)

type options = map[string]any

func run(t *testing.T, o options, continuous bool, lines ...string) *filtertest.Result {
	t.Helper()
	r, err := filtertest.Run(t, filtertest.Spec(t, "window", o), filtertest.Case{In: [][]string{lines}, SkipBad: true, Setup: func(c *filters.Context) {
		c.Continuous, c.Memory = continuous, 1<<20
	}})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// The model tries every window for every record.
func TestSumsMatchAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		size, slide, byCount, continuous := 1+random.IntN(6), 1+random.IntN(6), random.IntN(2) == 0, random.IntN(2) == 0
		type cell struct {
			key   string
			start int
		}
		var lines, want []string
		sums, seen := map[cell]int{}, map[string]int{}
		for i := range random.IntN(60) {
			key, value, at := fmt.Sprint("k", random.IntN(3)), random.IntN(100), i-20-random.IntN(4)
			lines = append(lines, fmt.Sprintf("%s\t%d\t%d", key, at, value))
			if byCount {
				at = seen[key]
			}
			seen[key]++
			for start := -60 * slide; start < 100; start += slide {
				if start <= at && at < start+size && (start >= 0 || !byCount) {
					sums[cell{key, start}] += value
				}
			}
		}
		for c, sum := range sums {
			end := c.start + size
			if byCount {
				end = min(end, seen[c.key])
			}
			want = append(want, fmt.Sprintf("%s\t%d\t%d\t%d", c.key, c.start, end, sum))
		}
		o := options{"aggregate": "sum", "count": size, "step": slide}
		if !byCount {
			o = options{"aggregate": "sum", "size": fmt.Sprint(size, "s"), "slide": fmt.Sprint(slide, "s"), "time_format": "seconds", "lateness": "3s"}
		}
		same(t, run(t, o, continuous, lines...).Out[0], want...)
	}
}

func TestOnlyAContinuousJobHasLateRecords(t *testing.T) {
	o := options{"size": "10s", "lateness": "2s", "time_format": "seconds"}
	lines := []string{"a\t1", "b\t11.999", "a\t2", "b\t12", "a\t3"}
	r := run(t, o, true, lines...)
	if same(t, r.Out[0], "a\t0\t10\t2", "b\t10\t20\t2"); r.Counters["late records"] != 1 {
		t.Errorf("counters: %v", r.Counters)
	}
	same(t, run(t, o, false, lines...).Out[0], "a\t0\t10\t3", "b\t10\t20\t2")
}

func TestBatchSpills(t *testing.T) {
	var lines, want []string
	for i := range 60_000 {
		lines, want = append(lines, fmt.Sprintf("k\t%d", i)), append(want, fmt.Sprintf("k\t%d\t%d\t1", i, i+1))
	}
	r := run(t, options{"size": "1ms", "time_format": "milliseconds"}, false, lines...)
	if same(t, r.Out[0], want...); r.Counters[filters.SpilledBytes] == 0 {
		t.Error("nothing was spilled")
	}
}

func TestTimeFormats(t *testing.T) {
	for format, text := range map[string]string{
		"rfc3339": "2024-03-01T01:30:59.5+01:00", "clf": "[29/Feb/2024:17:30:10 -0700]", "%d.%m.%Y %T.%f": "01.03.2024 00:30:00.25",
	} {
		r := run(t, options{"size": "1m", "time": 2, "time_format": format, "aggregate": "mean", "value": 1}, false,
			"k\t0.1\t"+text, "k\t0.2\t"+text, "k\tx\t"+text, "k\t1\tsoon", "k")
		same(t, r.Out[0], "k\t2024-03-01T00:30:00Z\t2024-03-01T00:31:00Z\t0.15")
		same(t, r.Skipped, "k\tx", "k\t1\tsoon", "k")
	}
}

func TestRealTimeMovesTheWatermark(t *testing.T) {
	for option, want := range map[string][]string{"settle": {"a\t0\t10\t2"}, "idle": {"a\t0\t10\t1", "a\t20\t30\t1"}} {
		var got []string
		woken := make(chan bool, 8)
		c := &filters.Context{Context: t.Context(), Continuous: true, Memory: 1 << 20, Wake: func() { woken <- true }, Count: func(string, int64) {}, Warn: func(string) {}, MaxRecord: 100}
		c.Out = append(c.Out, streams.NewWriter(100, func(b *streams.Batch) error {
			got = append(got, strings.Split(strings.TrimSpace(string(b.Text())), "\n")...)
			return nil
		}))
		f, err := filtertest.Spec(t, "window", options{"size": "10s", "time_format": "seconds", option: "20ms"}).Start(c)
		var b streams.Batch
		b.SetText([]byte("a\t1\na\t25\na\t2\n"), streams.Origin{})
		if err != nil || f.Process(0, &b) != nil {
			t.Fatal("it does not run: ", err)
		}
		select {
		case <-woken:
		case <-time.After(time.Minute):
		}
		if f.Flush() != nil || c.Out[0].Flush() != nil || f.Close() != nil {
			t.Fatal("it does not end")
		}
		same(t, got, want...)
	}
}

func TestRefusals(t *testing.T) {
	entry, _ := filters.Registry.Lookup("window")
	for want, o := range map[string]options{
		"give one of size":       {},
		"at most 1000 windows":   {"size": "1h", "slide": "1s"},
		"not by count":           {"count": 3, "lateness": "1s"},
		`did you mean "seconds"`: {"size": "1s", "time_format": "second"},
		"a layout may have":      {"size": "1s", "time_format": "%Q"},
		"whole milliseconds":     {"size": "-1s"},
	} {
		if _, problems := entry.Build(o); !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("%v: got %v, want %q", o, problems, want)
		}
	}
}
