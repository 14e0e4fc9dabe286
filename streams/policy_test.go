package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/watershed-hpc/watershed/streams"
)

func policy(t *testing.T, name string) streams.Policy {
	entry, err := streams.Policies.Lookup(name)
	must(t, err)
	p, _ := entry.Build(nil)
	return p
}

func route(router streams.Router, b *streams.Batch) []int {
	parts := make([]int, b.Len())
	router(b, parts)
	return parts
}

func TestSpreads(t *testing.T) {
	for name, want := range map[string]streams.Spread{
		"local": streams.Local, "round-robin": streams.Scattered, "on-demand": streams.OnDemand,
		"broadcast": streams.Broadcast, "labeled": streams.ByKey, "range": streams.Ranged,
	} {
		same(t, name, policy(t, name).Spread, want)
	}
}

func TestRoundRobinGoesOnAcrossBatches(t *testing.T) {
	router := policy(t, "round-robin").Route(4, 3)
	same(t, "first", route(router, text("a\na\na\na\n", streams.Origin{})), []int{1, 2, 0, 1})
	same(t, "second", route(router, text("a\na\n", streams.Origin{})), []int{2, 0})
}

// Stored streams are partitioned by these numbers, so they must never change.
// Each is XXH3_64(key) × parts ÷ 2⁶⁴, with the hash from the C library.
func TestLabeledPartsArePinned(t *testing.T) {
	k := func(n int) string { return strings.Repeat("k", n) }
	for key, want := range map[string][4]int{
		"": {0, 1, 4, 1758}, "a": {1, 6, 21, 9014}, "the": {1, 5, 19, 7932}, "apples": {1, 6, 21, 9093},
		"watershed": {0, 0, 2, 900}, "größe": {1, 4, 15, 6517}, "\xff\x00": {0, 0, 1, 430},
		k(17): {0, 0, 0, 195}, k(129): {1, 4, 14, 5984}, k(241): {0, 1, 3, 1516}, k(5000): {0, 0, 3, 1423},
	} {
		for producer, parts := range []int{2, 7, 24, 10_000} {
			got := route(policy(t, "labeled").Route(producer, parts), text(key+"\n"+key+"\tvalue\r\n", streams.Origin{}))
			same(t, fmt.Sprintf("%.9q in %d parts", key, parts), got, []int{want[producer], want[producer]})
		}
	}
}

func TestLabeledSpreadsSimilarKeys(t *testing.T) {
	var lines strings.Builder
	for i := range 24_000 {
		fmt.Fprintln(&lines, i*24)
	}
	counts := make([]int, 24)
	for _, part := range route(policy(t, "labeled").Route(0, 24), text(lines.String(), streams.Origin{})) {
		counts[part]++
	}
	if slices.Min(counts) < 850 || slices.Max(counts) > 1150 {
		t.Errorf("the parts hold %v keys", counts)
	}
}
