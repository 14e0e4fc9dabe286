package streams

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLineEndsWithAndWithoutVectors(t *testing.T) {
	vector := findFeeds
	defer func() { findFeeds = vector }()
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		data, oneIn := make([]byte, random.IntN(1<<random.IntN(14))), 1<<random.IntN(9)
		var want []uint32
		for i := range data {
			data[i] = "a\r\t\x8a\x00"[random.IntN(5)]
			if random.IntN(oneIn) == 0 {
				data[i], want = '\n', append(want, uint32(i))
			} else if i == len(data)-1 {
				want = append(want, uint32(len(data)))
			}
		}
		for _, findFeeds = range []func([]uint32, []byte, uint32) int{nil, vector} {
			if got := appendLineEnds(nil, data); !slices.Equal(got, want) {
				t.Fatalf("%q, vectors %t: got %v, want %v", data, findFeeds != nil, got, want)
			}
		}
	}
}
