package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestEachWordEqualsFieldsFunc(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		var line []byte
		for range random.IntN(60) {
			switch n := random.IntN(200); {
			case n < 128:
				line = append(line, byte(n))
			case n < 131:
				line = append(line, []string{"é", "\xff", strings.Repeat("w", 63)}[n-128]...)
			default:
				line = append(line, "a long Word"[:n%12]...)
			}
		}
		var got []string
		eachWord(string(line), func(word string) { got = append(got, word) })
		if want := strings.FieldsFunc(string(line), separates); !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, want %q", line, got, want)
		}
	}
}
