package table

import (
	"golang.org/x/sys/cpu"

	"github.com/watershed-hpc/watershed/streams"
)

func init() {
	if cpu.X86.HasAVX2 {
		locate, match = locateAVX2, matchAVX2
	}
}

// These do as their portable forms do, four keys at a time. They leave over
// the last few, and locateAVX2 also the neighbours of a key near the end of data.

//go:noescape
func locateAVX2(w *lookup, data []byte, keys []streams.Span)

//go:noescape
func matchAVX2(w *lookup, n int)
