package text

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/watershed-hpc/watershed/filters/filtertest"
	"github.com/watershed-hpc/watershed/streams"
)

var wordPatterns = map[bool]*regexp.Regexp{
	true:  regexp.MustCompile(`[A-Za-z0-9_]+`),
	false: regexp.MustCompile(`[\pL\pM\p{Nd}_]+`),
}

// mixedText has characters of every length, whole and broken, at every offset of a block.
func mixedText(rng *rand.Rand, size int) []byte {
	bits := []string{" ", " ", "a", "Zebra", "_", "09", "É", "İ", "Ⱥ", "\u212a", "e\u0301", "語", "。", "𐐀", "😀", "٣", "²", "\ufffd", "\xe8\xaa", "\xf0\x90", "\xed\xa0\x80", "\xc1\x81"}
	var text []byte
	for len(text) < size {
		if rng.IntN(4) == 0 {
			text = append(text, byte(rng.IntN(256)))
		} else {
			text = append(text, bits[rng.IntN(len(bits))]...)
		}
	}
	return text[:size]
}

func TestWordKernelsMatchRegexp(t *testing.T) {
	const piece = pieceBlocks * blockLen
	rng := rand.New(rand.NewPCG(1, 2))
	texts := [][]byte{
		bytes.Repeat([]byte("a "), 2*piece), // the most edges
		bytes.Repeat([]byte(" a"), 2*piece),
		bytes.Repeat([]byte("語"), 2*piece), // one word over many pieces
	}
	for size := range 200 {
		texts = append(texts, mixedText(rng, size))
	}
	for shift := range 12 {
		texts = append(texts, mixedText(rng, 3*piece-6+shift), []byte(strings.Repeat(" ", piece-shift)+"𐐀x😀y"))
	}
	var all []byte
	for r := range unicode.MaxRune + 1 {
		if r < 0x3000 || r%37 == 0 {
			all = append(all, string(r)...)
		}
	}
	for _, text := range append(texts, all) {
		text = append(text, '\n')
		for ascii, pattern := range wordPatterns {
			var want []streams.Span
			for _, m := range pattern.FindAllIndex(text, -1) {
				want = append(want, streams.Span{Start: uint32(m[0]), End: uint32(m[1])})
			}
			for _, kernel := range wordKernels() {
				var got []streams.Span
				scanner := wordScanner{kernel: kernel, ascii: ascii}
				err := scanner.scan(text, func(words []streams.Span) error {
					got = append(got, words...)
					return nil
				})
				if err != nil || !slices.Equal(got, want) {
					t.Fatalf("%s, ascii %v, %d bytes %.80q: %d words, want %d (%v)", kernel.name, ascii, len(text), text, len(got), len(want), err)
				}
			}
		}
	}
}

func TestWordsOptions(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	lines := []string{"", "Key\tand VALUE@[`{", "ÀB\xffCD"}
	for range 100 {
		lines = append(lines, string(mixedText(rng, rng.IntN(300))))
	}
	for ascii, pattern := range wordPatterns {
		for _, lowercase := range []bool{false, true} {
			var want []string
			for _, word := range pattern.FindAllString(strings.Join(lines, "\n"), -1) {
				if lowercase {
					word = strings.ToLower(word)
				}
				want = append(want, word+"\t1")
			}
			spec := filtertest.Spec(t, "words", map[string]any{"ascii": ascii, "lowercase": lowercase})
			if got := filtertest.Lines(t, spec, lines...); !slices.Equal(got, want) {
				t.Errorf("ascii %v, lowercase %v: got %.20q, want %.20q", ascii, lowercase, got[:9], want[:9])
			}
		}
	}
}

func BenchmarkWordScan(b *testing.B) {
	rng := rand.New(rand.NewPCG(5, 6))
	var text []byte
	for len(text) < 256<<10 {
		text = append(append(text, "abcdefghijk"[:1+rng.IntN(9)]...), ",  "[rng.IntN(3):]...)
		if rng.IntN(2000) == 0 {
			text = append(text, "é "...)
		}
	}
	for _, kernel := range wordKernels() {
		for _, ascii := range []bool{true, false} {
			b.Run(fmt.Sprintf("%s/ascii=%v", kernel.name, ascii), func(b *testing.B) {
				scanner := wordScanner{kernel: kernel, ascii: ascii}
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					_ = scanner.scan(text, func([]streams.Span) error { return nil })
				}
			})
		}
	}
}
