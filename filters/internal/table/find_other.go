//go:build !amd64

package table

import "github.com/watershed-hpc/watershed/streams"

func locate(w *lookup, data []byte, keys []streams.Span) int { return locatePortable(w, data, keys) }

func match(w *lookup, n int) int { return matchPortable(w, n) }
