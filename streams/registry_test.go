package streams_test

import (
	"testing"

	"github.com/watershed-hpc/watershed/streams"
)

func TestAProgramsEntryTakesThePlaceOfABuiltInOne(t *testing.T) {
	const module = "github.com/watershed-hpc/watershed/"
	for pkg, builtIn := range map[string]bool{
		module + "streams": true, module + "streams/codec": true, module + "filters/text": true,
		module + "streams_test": false, module + "examples/custom": false, "main": false,
	} {
		r := streams.NewRegistry[int]("number")
		register := func(doc string) {
			streams.Register(r, "one", doc, struct{}{}, func(struct{}) (int, error) { return 1, nil })
		}
		register("first")
		first, _ := r.Lookup("one")
		first.Package = pkg
		func() {
			defer func() { same(t, pkg+" is refused", recover() != nil, !builtIn) }()
			register("second")
		}()
		kept, _ := r.Lookup("one")
		same(t, pkg+" is replaced", kept.Doc == "second", builtIn)
	}
}
