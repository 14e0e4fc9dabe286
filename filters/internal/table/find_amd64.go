package table

import "github.com/watershed-hpc/watershed/streams"

// These do as their portable forms do, in fewer instructions, and prefetch
// while they compute. They need nothing that any amd64 processor lacks.

//go:noescape
func locate(w *lookup, data []byte, keys []streams.Span) (listed int)

//go:noescape
func match(w *lookup, n int) (listed int)
