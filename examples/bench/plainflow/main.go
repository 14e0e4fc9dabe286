// Plainflow is word count as a flow, as one would first write it.
package main

import (
	"strings"
	"unicode"

	"github.com/watershed-hpc/watershed/jobs/flow"
)

func separates(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && (r < 0x80 || !unicode.IsMark(r))
}

func main() {
	flow.Main(func(f *flow.Flow) {
		ones := flow.FlatMap(flow.Read(f, flow.Param(f, "input", "")), func(line string, emit func(flow.Pair[string, int])) error {
			for word := range strings.FieldsFuncSeq(line, separates) {
				emit(flow.KV(word, 1))
			}
			return nil
		})
		flow.Write(flow.ReduceByKey(ones, func(a, b int) int { return a + b }), flow.Param(f, "output", "-"))
	})
}
