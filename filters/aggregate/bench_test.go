package aggregate

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/filters/filtertest"
	_ "github.com/watershed-hpc/watershed/filters/text"
	"github.com/watershed-hpc/watershed/streams"
)

var textFile = flag.String("text", "", "a file for BenchmarkWordCount, in place of generated text")

// A stage is a filter in a chain of direct calls, as the engine would fuse it.
type stage struct {
	start  start
	memory int64
}

// runChain gives the first stage what feed writes, and returns the number of
// records that each stage received, then the number that came out.
func runChain(tb testing.TB, feed func(*streams.Writer) error, stages ...stage) []int {
	tb.Helper()
	counts := make([]int, len(stages)+1)
	running := make([]filters.Filter, len(stages)+1)
	running[len(stages)].Process = func(int, *streams.Batch) error { return nil }
	into := make([]*streams.Writer, len(running))
	for i := range into {
		into[i] = streams.NewWriter(1<<24, func(b *streams.Batch) error {
			counts[i] += b.Len()
			return running[i].Process(0, b)
		})
	}
	check := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	for i, s := range stages {
		var err error
		running[i], err = s.start(&filters.Context{
			Context: tb.Context(), Out: into[i+1:], Memory: s.memory, Scratch: tb.TempDir(), Count: func(string, int64) {},
		})
		check(err)
	}
	check(feed(into[0]))
	for i, f := range running {
		check(into[i].Flush())
		if f.Finish != nil {
			check(f.Finish())
		}
		if f.Close != nil {
			check(f.Close())
		}
	}
	return counts
}

func feedText(text []byte, times int) func(*streams.Writer) error {
	return func(w *streams.Writer) error {
		var b streams.Batch
		for range times {
			for rest := text; len(rest) > 0; {
				n := min(len(rest)-1, 256<<10)
				n += max(bytes.IndexByte(rest[n:], '\n'), 0) + 1
				b.SetText(rest[:n], streams.Origin{})
				if err := w.Send(&b); err != nil {
					return err
				}
				rest = rest[n:]
			}
		}
		return nil
	}
}

func generate(n int, line func(rng *rand.Rand, i int) string) (text []byte) {
	rng := rand.New(rand.NewPCG(7, 7))
	for i := range n {
		text = append(append(text, line(rng, i)...), '\n')
	}
	return text
}

func perRecord(b *testing.B, records int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
}

func BenchmarkWordCount(b *testing.B) {
	text, err := os.ReadFile(*textFile)
	if *textFile == "" {
		zipf := rand.NewZipf(rand.New(rand.NewPCG(7, 7)), 1.1, 3, 300_000)
		text = generate(5e6, func(*rand.Rand, int) string { return strconv.FormatUint(zipf.Uint64()*97, 16) })
	} else if err != nil {
		b.Fatal(err)
	}
	words, sum := filtertest.Spec(b, "words", nil), filtertest.Spec(b, "sum", nil)
	var counts []int
	for b.Loop() {
		counts = runChain(b, feedText(text, max(500e6/len(text), 1)), stage{words.Start, 0}, stage{sum.Partial, 1 << 30}, stage{sum.Start, 1 << 30})
	}
	perRecord(b, counts[1])
	b.ReportMetric(float64(counts[2]), "combined")
	b.ReportMetric(float64(counts[3]), "keys")
}

func BenchmarkByGroup(b *testing.B) {
	for form, value := range map[string]func(*rand.Rand) string{
		"money": func(rng *rand.Rand) string { return fmt.Sprintf("%.2f", rng.NormFloat64()*500) },
		"float": func(rng *rand.Rand) string { return fmt.Sprint(rng.NormFloat64()) },
	} {
		text := generate(200_000, func(rng *rand.Rand, _ int) string { return fmt.Sprint("group", rng.IntN(1000), "\t", value(rng)) })
		for _, name := range strings.Fields("sum mean max count top") {
			b.Run(name+"/"+form, func(b *testing.B) {
				spec := filtertest.Spec(b, name, nil)
				var counts []int
				for b.Loop() {
					counts = runChain(b, feedText(text, 10), stage{spec.Start, 64 << 20})
				}
				perRecord(b, counts[0])
			})
		}
	}
}

func feedDifferentKeys(n int) func(*streams.Writer) error {
	return func(w *streams.Writer) error {
		key, one := []byte("key"), []byte("1")
		for i := range n {
			if key = strconv.AppendInt(key[:3], int64(i), 10); w.Emit(key, one) != nil {
				break
			}
		}
		return w.Flush()
	}
}

func BenchmarkDifferentKeys(b *testing.B) {
	count := filtertest.Spec(b, "count", nil)
	for _, n := range []int{2e6, 20e6} {
		for name, s := range map[string]stage{
			"memory": {count.Start, 2 << 30}, "spill-24MiB": {count.Start, 24 << 20},
			"spill-256KiB": {count.Start, 256 << 10}, "combiner": {count.Partial, 24 << 20},
		} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					if got := runChain(b, feedDifferentKeys(n), s)[1]; got != n {
						b.Fatalf("%d keys, want %d", got, n)
					}
				}
				perRecord(b, n)
			})
		}
	}
}
