package format

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

func compressWith[W io.WriteCloser](t testing.TB, open func(io.Writer) (W, error), text string) string {
	var out bytes.Buffer
	w, err := open(&out)
	must(t, err)
	_, err = io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return out.String()
}

func gzipped(t testing.TB, text string) string {
	return compressWith(t, func(w io.Writer) (*gzip.Writer, error) { return gzip.NewWriter(w), nil }, text)
}

// members holds the lines "one" and "two" under each ending.
func members(t *testing.T) map[string]string {
	const text = "one\ntwo\n"
	bzipped, err := hex.DecodeString("425a6839314159265359a7142b77000002c180001002018480200021800c0238f51b8bb9229c2848538a15bb80")
	must(t, err)
	return map[string]string{
		".gz":  gzipped(t, text),
		".zst": compressWith(t, func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }, text),
		".xz":  compressWith(t, xz.NewWriter, text),
		".bz2": string(bzipped),
	}
}

func TestEveryMemberIsRead(t *testing.T) {
	want := &result{Lines: []string{"one", "two", "one", "two"}, Offsets: []int64{0, 4, 8, 12}}
	for _, member := range members(t) {
		f := save(t, "unnamed", member+member)
		sameAtEveryCut(t, ReadOptions{}, f, want)
		mustRead(t, ReadOptions{}, pipe(t, member+member)).same(t, want)
		lines, err := LineNumbers(t.Context(), Source{File: f}, ReadOptions{}, []int64{4, 12})
		must(t, err)
		equal(t, lines, []int64{2, 4})
	}
}

func TestTruncatedOrDamagedFileIsNamed(t *testing.T) {
	dir := t.TempDir()
	for ending, member := range members(t) {
		two := member + member
		for n := 1; n < len(two); n++ {
			f := saveAs(t, fmt.Sprint(dir, "/", n, ending), two[:n])
			if _, err := read(t, ReadOptions{}, f); n != len(member) {
				wantError(t, err, f.Path)
			}
		}
		damaged := []byte(member)
		damaged[len(damaged)/2] ^= 0x55
		_, err := read(t, ReadOptions{}, save(t, "damaged"+ending, string(damaged)))
		wantError(t, err, "damaged"+ending)
	}
}

func TestCompressedOddities(t *testing.T) {
	long := gzipped(t, strings.Repeat("line\n", 200_000))
	checkSamples(t, "lines", []sample{
		{name: "padded", content: gzipped(t, "a\n") + "\x00\x00\x00", want: []string{"a"}},
		{name: "an empty member", content: gzipped(t, "a") + gzipped(t, "") + gzipped(t, "b\n"), want: []string{"ab"}},
		{name: "UTF-16 inside", content: gzipped(t, encode(utf16LE, "a\r\nb")), want: []string{"a", "b"}},
		{name: "garbage at the end", content: gzipped(t, "a\n") + "and some more text\n", refusal: "damaged gzip"},
		{name: "cut late", content: long[:len(long)-20], refusal: "truncated"},
		{name: "not as promised", content: "a\n", o: ReadOptions{Compress: "gzip"}, refusal: `compress is "gzip"`},
		{name: "left alone", content: "\x1f\x8b\x08\n", o: ReadOptions{Compress: "none"}, want: []string{"\x1f\x8b\x08"}},
	})
}
