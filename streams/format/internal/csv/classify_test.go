package csv

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestClassifiersAgreeWithAByteLoop(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	data := make([]byte, 64*500)
	for i := range data {
		data[i] = byte(rng.IntN(256))
	}
	for _, separator := range []byte(",\t|") {
		want := make([]block, len(data)/64)
		for i, c := range data {
			if c == separator {
				want[i/64].separators |= 1 << (i % 64)
			} else if strings.IndexByte("\"\n\r\t\\", c) >= 0 {
				want[i/64].stops |= 1 << (i % 64)
			}
		}
		for name, f := range map[string]func([]block, []byte, byte, byte){"chosen": classify, "portable": classifyPortable} {
			got := make([]block, len(want))
			if f(got, data, separator, '"'); !slices.Equal(got, want) {
				t.Errorf("the %s classifier is wrong for %q", name, separator)
			}
		}
	}
}
