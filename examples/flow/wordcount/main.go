// Wordcount counts words, as a flow.
//
//	go run ./examples/flow/wordcount --set input='examples/data/*.txt' --set output=-
package main

import (
	"strings"
	"unicode"

	"github.com/watershed-hpc/watershed/jobs/flow"
)

func main() { flow.Main(wordCount) }

func wordCount(f *flow.Flow) {
	lines := flow.Read(f, flow.Param(f, "input", flow.Beside("../../data/*.txt")))
	ones := flow.FlatMap(lines, func(line string, emit func(flow.Pair[string, int])) error {
		for word := range strings.FieldsFuncSeq(line, separates) {
			emit(flow.KV(word, 1))
		}
		return nil
	})
	counts := flow.ReduceByKey(ones, func(a, b int) int { return a + b }, flow.Name("pairs"))
	flow.Write(counts, flow.Param(f, "output", "out/flow-wordcount"))
}

func separates(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && r != '_'
}
