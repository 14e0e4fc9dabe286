package split

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/files"
	"github.com/watershed-hpc/watershed/streams/format"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// randomFiles writes some, and returns them with all their lines.
func randomFiles(t *testing.T, random *rand.Rand, mostLines, longest int) (sources []format.Source, lines []string) {
	dir := t.TempDir()
	for file := range 1 + random.IntN(4) {
		var text []byte
		for n := random.IntN(mostLines); n > 0; n-- {
			line, end := "", []string{"\n", "\r\n"}[random.IntN(2)]
			if random.IntN(5) > 0 {
				line = fmt.Sprintf("%0*d", random.IntN(longest), len(lines))
			}
			if n == 1 && line != "" && random.IntN(2) == 0 {
				end = ""
			}
			text, lines = append(text, line+end...), append(lines, line)
		}
		if random.IntN(5) == 0 {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			must(w.Write(text))
			must(0, w.Close())
			text = packed.Bytes()
		}
		must(0, os.WriteFile(filepath.Join(dir, fmt.Sprint(file)), text, 0o666))
	}
	return must(format.Inspect(t.Context(), must(files.List(t.Context(), []string{dir})), format.ReadOptions{}, func(string) {})), lines
}

func readSplits(t *testing.T, r *format.Reader, sources []format.Source, splits []Split) (lines []string) {
	out := streams.NewWriter(1<<20, func(b *streams.Batch) error {
		for i := range b.Len() {
			lines = append(lines, string(b.Line(i)))
		}
		return nil
	})
	for _, s := range splits {
		must(0, r.Read(t.Context(), sources[s.Source], s.Start, s.End, out))
	}
	return lines
}

// With as many instances as bytes, a split starts at every offset.
func TestEvenSplitsReadEveryLineOnceAndInOrder(t *testing.T) {
	var reader format.Reader
	for seed := range uint64(40) {
		sources, want := randomFiles(t, rand.New(rand.NewPCG(seed, 0)), 7, 6)
		size := int(totalSize(sources))
		for _, instances := range []int{1, 2, 3, 5, 7, 24, size/2 + 1, size + 1, 2*size + 3} {
			var splits []Split
			for i := range instances {
				splits = append(splits, evenSplits(sources, i, instances)...)
			}
			if got := readSplits(t, &reader, sources, splits); !slices.Equal(got, want) {
				t.Fatalf("seed %d, %d instances: got %q, want %q", seed, instances, got, want)
			}
		}
	}
}

func TestPiecesReadEveryLineOnceLargestFirst(t *testing.T) {
	var reader format.Reader
	for seed := range uint64(12) {
		// Some lines are longer than a piece.
		sources, want := randomFiles(t, rand.New(rand.NewPCG(seed, 1)), []int{3000, 8}[seed%2], []int{150, 150_000}[seed%2])
		slices.Sort(want)
		for _, wholeFiles := range []bool{false, true} {
			pieces := cutPieces(sources, 3, wholeFiles)
			if !wholeFiles {
				pieces = taper(pieces, sources, 3)
			}
			if !slices.IsSortedFunc(pieces, func(a, b Split) int { return int(b.End - b.Start - (a.End - a.Start)) }) || wholeFiles && len(pieces) != len(sources) {
				t.Errorf("seed %d, whole files %t: the pieces are %v", seed, wholeFiles, pieces)
			}
			if got := readSplits(t, &reader, sources, pieces); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
				t.Errorf("seed %d, whole files %t: %d lines differ from the %d written", seed, wholeFiles, len(got), len(want))
			}
		}
	}
}

func TestTaperedPiecesEndTogether(t *testing.T) {
	const size = 1<<34 + 12345
	sources := []format.Source{{File: files.File{Size: size}}}
	for _, instances := range []int{2, 7, 100} {
		plain := cutPieces(sources, instances, false)
		pieces, busy := taper(plain, sources, instances), make([]int64, instances)
		busy[0] = plain[0].End / 2 // it starts late
		for _, p := range pieces {
			busy[slices.Index(busy, slices.Min(busy))] += p.End - p.Start
		}
		if gap := slices.Max(busy) - slices.Min(busy); gap > plain[0].End/4 || len(pieces) > len(plain)+16*instances {
			t.Errorf("%d instances end %d bytes apart, with %d pieces in place of %d", instances, gap, len(pieces), len(plain))
		}
		slices.SortFunc(pieces, func(a, b Split) int { return int(a.Start - b.Start) })
		var at int64
		for _, p := range pieces {
			if p.Start != at || p.End <= at {
				t.Fatalf("%v follows %d", p, at)
			}
			at = p.End
		}
		if at != size {
			t.Errorf("the pieces end at %d", at)
		}
	}
}

func TestEvenSplitsOfPetabytes(t *testing.T) {
	const instances, size = 100_000, 3<<50 + 17
	sources := []format.Source{{File: files.File{Size: size}}}
	var at int64
	for i := range instances {
		s := evenSplits(sources, i, instances)[0]
		if extra := s.End - s.Start - size/instances; s.Start != at || extra < 0 || extra > 1 {
			t.Fatalf("instance %d gets %v, after %d", i, s, at)
		}
		at = s.End
	}
	if at != size {
		t.Errorf("the splits end at %d", at)
	}
}

func TestSplitsAreOnDemandIfAFileCannotBeCut(t *testing.T) {
	plain, packed := format.Source{File: files.File{Size: 9}}, format.Source{File: files.File{Size: 9}, Whole: true}
	var got []string
	for _, mode := range []string{"", "even", "on-demand", "files"} {
		got = append(got, fmt.Sprint(onDemand(mode, []format.Source{plain}), onDemand(mode, []format.Source{plain, packed})))
	}
	if want := "false true, false false, true true, true true"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
