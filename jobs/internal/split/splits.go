// Package split shares the input of a read among units.
package split

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/watershed-hpc/watershed/streams/format"
)

// A Split is the records that start in the bytes [Start, End) of one source.
type Split struct {
	Source     int
	Start, End int64
}

const (
	// Pieces that are handed out on demand are small enough to even out the
	// end of a job, and large enough to be worth a question to rank 0.
	piecesPerInstance = 16
	smallestPiece     = 64 << 10
	largestPiece      = 256 << 20
)

// onDemand says whether a read's splits are handed out as instances ask.
func onDemand(mode string, sources []format.Source) bool {
	if mode == "" {
		return slices.ContainsFunc(sources, func(s format.Source) bool { return s.Whole && s.Size > 0 || s.Pipe })
	}
	return mode != "even"
}

func uncut(s format.Source) bool { return s.Whole || s.Pipe || s.Size == 0 }

func totalSize(sources []format.Source) (total int64) {
	for _, s := range sources {
		total += s.Size
	}
	return total
}

// evenSplits gives one instance its share of the bytes, in order. A source that
// cannot be cut goes to the instance that has its middle.
func evenSplits(sources []format.Source, instance, instances int) []Split {
	total := totalSize(sources)
	boundary := func(i int) int64 {
		high, low := bits.Mul64(uint64(total), uint64(i))
		n, _ := bits.Div64(high, low, uint64(instances))
		return int64(n)
	}
	from, to := boundary(instance), boundary(instance+1)
	var splits []Split
	var at int64
	for i, s := range sources {
		if middle := at + s.Size/2; uncut(s) {
			if from <= middle && (middle < to || instance == instances-1) {
				splits = append(splits, Split{i, 0, s.Size})
			}
		} else if start, end := max(from-at, 0), min(to-at, s.Size); start < end {
			splits = append(splits, Split{i, start, end})
		}
		at += s.Size
	}
	return splits
}

// cutPieces lists the splits to hand out on demand, largest first, so that no
// large one is left for the end.
func cutPieces(sources []format.Source, instances int, wholeFiles bool) []Split {
	size := min(max(totalSize(sources)/int64(instances*piecesPerInstance), smallestPiece), largestPiece)
	var pieces []Split
	for i, s := range sources {
		if wholeFiles || uncut(s) {
			pieces = append(pieces, Split{i, 0, s.Size})
			continue
		}
		for start := int64(0); start < s.Size; start += size {
			pieces = append(pieces, Split{i, start, min(start+size, s.Size)})
		}
	}
	return largestFirst(pieces, sources)
}

// taper cuts the last pieces ever smaller, so that all instances end together.
func taper(pieces []Split, sources []format.Source, instances int) (cut []Split) {
	const mostHalvings = 4
	left := totalSize(sources)
	for _, p := range pieces {
		size := p.End - p.Start
		for range mostHalvings {
			if !uncut(sources[p.Source]) && size > left/int64(2*instances) && size >= 2*smallestPiece {
				size -= size / 2
			}
		}
		for left -= p.End - p.Start; p.End-p.Start > size; p.Start += size {
			cut = append(cut, Split{p.Source, p.Start, p.Start + size})
		}
		cut = append(cut, p)
	}
	return largestFirst(cut, sources)
}

func largestFirst(pieces []Split, sources []format.Source) []Split {
	weight := func(p Split) int64 {
		if sources[p.Source].Pipe { // of unknown size, and perhaps visible only to rank 0
			return 1 << 62
		}
		return p.End - p.Start
	}
	slices.SortStableFunc(pieces, func(a, b Split) int { return cmp.Compare(weight(b), weight(a)) })
	return pieces
}
