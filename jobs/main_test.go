package jobs_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

func TestMain(m *testing.M) { jobtest.Main(m) }

// withExamples makes a folder that has examples/, as the top of the repository does.
func withExamples(t *testing.T, files ...string) jobtest.Dir {
	d := jobtest.NewDir(t, files...)
	jobtest.Check(t, os.Symlink(jobtest.Repository(t, "examples"), d.Path("examples")))
	return d
}

// onRanks runs a test for each size of launch, 0 being no launcher.
func onRanks(t *testing.T, sizes []int, test func(t *testing.T, ranks int)) {
	t.Parallel()
	for _, ranks := range sizes {
		t.Run(fmt.Sprint("ranks=", ranks), func(t *testing.T) {
			t.Parallel()
			test(t, ranks)
		})
	}
}

// prose is words of uneven frequency in several scripts, with bytes that are
// not UTF-8, both line ends, and none on the last line.
func prose(words int) string {
	random := rand.New(rand.NewPCG(1, 1))
	zipf := rand.NewZipf(random, 1.1, 2, 3000)
	stems := []string{"w", "The", "naïve", "река", "水", "e\u0301", "_", strings.Repeat("long", 9)}
	gaps := []string{" ", " ", " ", " ", ", ", "\t", "\n", "\r\n", "\n\n", "\xff", "\xc3 ", "\xe2\x82", "—", "'"}
	var text strings.Builder
	for range words {
		n := int(zipf.Uint64())
		fmt.Fprint(&text, gaps[random.IntN(len(gaps))], stems[n%len(stems)], n/len(stems))
	}
	return text.String()
}

var word = regexp.MustCompile(`[\pL\pM\p{Nd}_]+`)

// tally gives "key⇥n" for each different key.
func tally(keys []string) (lines []string) {
	counts := map[string]int{}
	for _, key := range keys {
		counts[key]++
	}
	for key, n := range counts {
		lines = append(lines, fmt.Sprint(key, "\t", n))
	}
	return lines
}

func wordCounts(text string) []string { return tally(word.FindAllString(text, -1)) }

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	jobtest.Check(t, err)
	jobtest.Check(t, w.Close())
	return packed.String()
}

// wantOnly checks that a folder holds these names and no others.
func wantOnly(t *testing.T, d jobtest.Dir, names ...string) {
	t.Helper()
	jobtest.SameLines(t, "the folder", d.Names(), names)
}
