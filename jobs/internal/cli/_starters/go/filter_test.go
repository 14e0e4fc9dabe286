package main

import (
	"slices"
	"testing"

	"github.com/watershed-hpc/watershed/filters/filtertest"
)

func TestLongWords(t *testing.T) {
	spec := filtertest.Spec(t, "long-words", map[string]any{"min_length": 4})
	got := filtertest.Lines(t, spec, "Rain on the hill", "the\triver, the sea")
	if want := []string{"rain\t1", "hill\t1", "river\t1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
