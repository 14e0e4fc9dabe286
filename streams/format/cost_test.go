package format

import (
	"os"
	"strconv"
	"strings"
	"testing"
)

// bytesRead is all that this process has had from read calls.
func bytesRead(t *testing.T) int64 {
	t.Helper()
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip("the kernel does not count what is read:", err)
	}
	n, err := strconv.ParseInt(strings.Fields(string(text))[1], 10, 64)
	must(t, err)
	return n
}

func TestSplitsOfCSVWithoutQuotesDoNotReadItAgainAndAgain(t *testing.T) {
	const rows, piece = 16 << 10, 512 << 10
	got, o := &result{}, ReadOptions{Format: "csv", Columns: []string{"k"}}
	sources, err := got.inspect(t, o, save(t, "in", "k,v\n"+strings.Repeat("a,"+strings.Repeat("x", 997)+"\n", rows)))
	must(t, err)
	src := sources[0]
	// Readers that take turns each read the whole file, but no more.
	for readers, most := range map[int64]int64{1: 2, 3: 8} {
		*got = result{}
		before := bytesRead(t)
		for i := range readers {
			reader := got.reader(o, 0)
			for start := i * piece; start < src.Size; start += readers * piece {
				must(t, reader.Read(t.Context(), src, start, min(start+piece, src.Size), got.writer()))
			}
		}
		if read := bytesRead(t) - before; len(got.Lines) != rows || read > most*src.Size {
			t.Errorf("%d readers read %d bytes of %d for %d rows", readers, read, src.Size, len(got.Lines))
		}
	}
}
