package topology

import (
	"fmt"
	"strings"
	"testing"
)

// pipe is a job in which one stream, with the given keys, feeds a filter.
func pipe(stream, consumer string) string {
	return fmt.Sprintf(`filters.a = { use = "source" }
filters.b = { %s }
streams.s = { from = "a", to = "b", %s }
streams.out = { from = "b", write = "out" }
`, consumer, stream)
}

func TestDefaultPolicies(t *testing.T) {
	for consumer, want := range map[string]string{
		`use = "words"`:                "local local",
		`use = "words", instances = 2`: "round-robin local",
		`use = "words", ranks = "1"`:   "round-robin local",
		`use = "top"`:                  "round-robin local",
		`use = "sum"`:                  "labeled labeled",
		`use = "sum", partial = true`:  "labeled labeled",
		`use = "sort"`:                 "range range",
		`use = "each"`:                 "on-demand on-demand",
		`use = "whole"`:                "broadcast broadcast",
	} {
		all := mustParse(t, pipe("", consumer)+`streams.r = { read = "x", to = "b" }`).Streams
		if got := all[0].PolicyName + " " + all[2].PolicyName; got != want || all[1].PolicyName != "local" {
			t.Errorf("%s: got %s, want %s", consumer, got, want)
		}
	}
	same := mustParse(t, pipe("", `use = "words", instances = 3, ranks = "1,2"`), "filters.a.instances=3", "filters.a.ranks=1-2")
	if got := same.Streams[0].PolicyName; got != "local" {
		t.Errorf("ends that are declared alike get %s", got)
	}
	for consumer, want := range map[string]int{`use = "top"`: 1, `use = "top", partial = true`: 0, `use = "top", partial = true, instances = 3`: 3} {
		if got := mustParse(t, pipe("", consumer)).Filters[1].Instances; got != want {
			t.Errorf("%s: %d instances, want %d", consumer, got, want)
		}
	}
}

func TestRoutingIntoOnePort(t *testing.T) {
	const grep, script = `{use = "grep", pattern = "x"}`, `{use = "exec", grouped = true, shell = "a"}`
	for _, c := range []struct{ stream, consumer, want string }{
		{`policy = "round-robin"`, `use = "sum"`, `job.toml:3: streams.s: policy "round-robin" would change the answer: filter "b" (sum) needs all records of a key`},
		{`policy = "local"`, `use = "sum"`, "would change the answer"},
		{`policy = "broadcast"`, `use = "sum", instances = 2`, "would change the answer"},
		{`policy = "round-robin"`, `use = "sum", partial = true`, ""},
		{`policy = "round-robin"`, `use = "sum", instances = 1`, ""},
		{`policy = "range"`, `use = "sum"`, ""},
		{`policy = {use = "seeded", seed = 1}`, `use = "sum"`, ""},
		{`policy = "range"`, `use = "group"`, "needs all records of a key"},
		{`policy = "labeled"`, `use = "sort"`, "needs one range of the order"},
		{`policy = "labeled"`, `use = "whole"`, "needs every record at every instance"},
		{`policy = "round-robin"`, `use = "each"`, ""},
		{`policy = "local"`, `use = "words", instances = 2, partial = true`, `"a" has an instance per slot, and "b" has instances = 2`},
		{`policy = "local"`, `use = "words", ranks = 0`, "on ranks 0"},

		{`policy = "broadcast"`, `use = "words"`, "repeated once per slot"},
		{`policy = "broadcast"`, `use = "words", instances = 3`, ""},
		{`policy = "broadcast"`, `use = "words", partial = true`, ""},
		{`policy = "broadcast", decoders = ["number"]`, `use = "whole"`, "other ids; make it an encoder"},
		{`policy = "broadcast", encoders = ["number"]`, `use = "whole"`, ""},

		{`decoders = ["words"]`, `use = "sum"`, `decoder "words" may change keys`},
		{`decoders = ["stamp"]`, `use = "sort"`, `decoder "stamp" may change values`},
		{`decoders = ["words"]`, `use = "sort"`, `decoder "words" may change keys`},
		{`decoders = ["words"]`, `use = "sum", instances = 1`, ""},
		{`decoders = [` + grep + `], encoders = ["words"]`, `use = "sum"`, ""},

		{`encoders = ["sum", "zstd"]`, `use = "sum"`, ""},
		{`encoders = ["count", "sum"]`, `use = "sum"`, ""},
		{`encoders = ["sum"]`, `use = "mine"`, ""},
		{`encoders = ["sum"]`, `use = "exec", grouped = true`, ""},
		{`encoders = [` + script + `]`, `use = "exec", grouped = true, shell = "b"`, ""},
		{`encoders = ["mean"]`, `use = "mean", partial = true`, ""},
		{`encoders = ["top"]`, `use = "top", n = 10`, ""},
		{`encoders = [{use = "top", n = 5}]`, `use = "top"`, `has another n`},
		{`encoders = ["mean"]`, `use = "mean"`, "its results cannot be merged"},
		{`encoders = ["mean"]`, `use = "mine"`, "its results cannot be merged"},
		{`encoders = ["count"]`, `use = "count"`, `must be merged by "sum", not "count"`},
		{`encoders = ["sum"]`, `use = "max", instances = 1`, `must be merged by "sum", not "max"`},
		{`encoders = ["sum", ` + grep + `]`, `use = "sum"`, `not "grep"`},
		{`encoders = ["sum"], decoders = [` + grep + `]`, `use = "sum"`, `not "grep"`},
		{`encoders = ["sum"]`, `use = "group"`, `not "group"`},
		{`encoders = ["sum"], policy = "labeled"`, `use = "exec"`, `not "exec"`},
		{`encoders = [` + script + `]`, `use = "exec", shell = "a"`, `does not get them grouped`},
		{`encoders = ["mine"]`, `use = "sum"`, "nothing is known to merge"},
		{`encoders = ["sort"]`, `use = "words"`, "nothing is known to merge"},

		{`policy = "labeled", decoders = ["mean"]`, `use = "words"`, ""},
		{`policy = "labeled", encoders = ["count"], decoders = ["sum"]`, `use = "words"`, ""},
		{`policy = "round-robin", decoders = ["mean"]`, `use = "words", instances = 1`, ""},
		{`policy = "round-robin", decoders = ["sum"]`, `use = "words"`, `decoder "sum" would change the answer`},
		{`policy = "labeled", decoders = ["words", "sum"]`, `use = "words"`, `decoder "sum" would change the answer`},
		{`policy = "labeled", decoders = ["top"]`, `use = "words"`, `decoder "top" would change the answer`},
		{`decoders = ["sum"]`, `use = "sort"`, `decoder "sum" would change the answer`},
	} {
		t.Run(c.stream+" into "+c.consumer, func(t *testing.T) { wantOne(t, c.want, pipe(c.stream, c.consumer)) })
	}
}

func TestRoutingOfSeveralStreams(t *testing.T) {
	for _, c := range []struct {
		use     string
		streams []string // the port, a space and more keys
		want    string
	}{
		{"sum", []string{`in `, `in `}, ""},
		{"sum", []string{`in `, `in policy = "seeded"`}, "would send one key to two instances"},
		{"sum", []string{`in policy = "seeded"`, `in policy = {use = "seeded", seed = 0}`}, ""},
		{"sum", []string{`in policy = "seeded"`, `in policy = {use = "seeded", seed = 1}`}, "with the same options"},
		{"sum", []string{`in decoders = "sum"`, `in `}, ""},
		{"sum", []string{`in decoders = "max"`, `in `}, `decoder "max" would change the answer`},
		{"words", []string{`in policy = "labeled"`, `in policy = "seeded"`}, ""},
		{"join", []string{`left `, `right `}, ""},
		{"join", []string{`left `, `right policy = "seeded"`}, "would send one key to two instances"},
		{"join", []string{`left policy = "range"`, `right `}, "at different keys"},
		{"join", []string{`left `, `right policy = "broadcast"`}, `port "right" of filter "f" (join) needs`},
		{"join", []string{`left `}, `add one with to = "f.right"`},
		{"pairs", []string{`a `, `b policy = "broadcast", decoders = "number"`}, ""},
		{"pairs", []string{`a `, `b policy = "broadcast", decoders = [{use = "grep", pattern = "x"}, "number"]`}, ""},
		{"pairs", []string{`a `, `b policy = "broadcast", encoders = "exec", decoders = "number"`}, `"exec" may lose it`},
		{"pairs", []string{`a `, `a policy = "on-demand"`, `b policy = "broadcast"`}, ""},
		{"pairs", []string{`a `, `b `}, "job.toml:1: filters.f: this routing would change the answer: pairs would not meet; change the policy of its streams, or set instances = 1"},
		{"pairs", []string{`a `, `b policy = "broadcast"`, `b `}, "feeds the same port"},
		{"pairs", []string{`a policy = "labeled"`, `b policy = "labeled"`}, ""},
		{"pairs", []string{`a policy = "labeled"`, `b policy = "seeded"`}, "would send one key to two instances"},
		{"pairs", []string{`a policy = "labeled"`, `b policy = "labeled", decoders = "words"`}, "may change keys"},
		{"pairs", []string{`a `, `b policy = "brodcast"`}, "unknown policy"},
	} {
		text := fmt.Sprintf("filters.f.use = %q\nstreams.out = { from = 'f', write = 'out' }\n", c.use)
		for i, s := range c.streams {
			port, keys, _ := strings.Cut(s, " ")
			text += fmt.Sprintf("streams.s%d = { read = 'x', to = 'f.%s', %s }\n", i, port, keys)
		}
		t.Run(fmt.Sprint(c.use, c.streams), func(t *testing.T) { wantOne(t, c.want, text) })
	}
}

func TestRoutingIntoWrites(t *testing.T) {
	for sets, want := range map[string]string{
		"streams.counts.policy=broadcast":                           "would write every record once per slot",
		"streams.counts.policy=broadcast filters.add.instances=2":   "",
		"streams.counts.policy=broadcast output=-":                  "",
		"streams.counts.policy=broadcast output=one.txt":            "once per slot",
		"streams.counts.decoders=sum output=one.txt":                "would be written unmerged",
		"streams.counts.encoders=sum":                               "would be written unmerged",
		"streams.counts.decoders=sum":                               "would be written unmerged",
		"streams.counts.decoders=sum streams.counts.policy=labeled": "",
	} {
		wantOne(t, want, wordCount, strings.Fields(sets)...)
	}
}
