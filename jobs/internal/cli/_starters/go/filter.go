package main

import (
	"bytes"
	"errors"
	"unicode"
	"unicode/utf8"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

// options are the keys that the job file may give the filter.
type options struct {
	MinLength int `option:"min_length" doc:"The fewest letters that a word must have."`
}

func init() {
	filters.Register("long-words", "Emits each long word in lower case, with the value 1.", options{MinLength: 1}, longWords)
}

func longWords(o options) (filters.Spec, error) {
	if o.MinLength < 1 {
		return filters.Spec{}, streams.OptionError{Option: "min_length", Err: errors.New("must be at least 1")}
	}
	one := []byte("1")
	return filters.Map(func(r streams.Record, out *streams.Writer) error {
		// A line's key ends at its first tab, and its value is the rest.
		for _, text := range [][]byte{r.Key, r.Value} {
			for word := range bytes.FieldsFuncSeq(bytes.ToLower(text), notLetter) {
				if utf8.RuneCount(word) < o.MinLength {
					continue
				}
				if err := out.Emit(word, one); err != nil {
					return err
				}
			}
		}
		return nil
	}), nil
}

func notLetter(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark) }
