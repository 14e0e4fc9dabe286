package streams_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watershed-hpc/watershed/streams"
)

type Shared struct {
	Flag bool `option:"flag"`
}

type everyType struct {
	Shared
	Int      int            `option:"int"`
	Int64    int64          `option:"int64"`
	Float    float64        `option:"float"`
	Text     string         `option:"text"`
	Kind     string         `option:"kind" choices:"inner,left"`
	Kinds    []string       `option:"kinds" choices:"inner,left"`
	Maybe    *string        `option:"maybe" choices:"inner,left"`
	Wait     time.Duration  `option:"wait"`
	Size     streams.Size   `option:"size"`
	Sizes    []streams.Size `option:"sizes"`
	Address  netip.Addr     `option:"address"`
	Ints     []int          `option:"ints"`
	Limit    *int           `option:"limit"`
	Untagged int
}

type untyped = streams.Untyped

func TestBindAccepts(t *testing.T) {
	for _, c := range []struct {
		option string
		values []any // all of which mean the same
		want   everyType
	}{
		{"flag", []any{true, untyped("true")}, everyType{Shared: Shared{true}}},
		{"int", []any{-3, int64(-3), untyped("-3")}, everyType{Int: -3}},
		{"int64", []any{int64(1 << 60), untyped("1152921504606846976")}, everyType{Int64: 1 << 60}},
		{"float", []any{2.0, int64(2), untyped("0.2e1")}, everyType{Float: 2}},
		{"text", []any{"007", untyped("007")}, everyType{Text: "007"}},
		{"kind", []any{"left", untyped("left")}, everyType{Kind: "left"}},
		{"kinds", []any{"left", []any{"left"}, []string{"left"}}, everyType{Kinds: []string{"left"}}},
		{"maybe", []any{"left"}, everyType{Maybe: new("left")}},
		{"wait", []any{"90s", untyped("1m30s")}, everyType{Wait: 90 * time.Second}},
		{"size", []any{"2K", int64(2048), untyped("2048")}, everyType{Size: 2048}},
		{"sizes", []any{[]any{"1K", int64(5)}}, everyType{Sizes: []streams.Size{1024, 5}}},
		{"address", []any{"192.0.2.1", untyped("192.0.2.1")}, everyType{Address: netip.AddrFrom4([4]byte{192, 0, 2, 1})}},
		{"ints", []any{[]any{int64(1), untyped("2")}, []int{1, 2}}, everyType{Ints: []int{1, 2}}},
		{"limit", []any{int64(0), untyped("0")}, everyType{Limit: new(0)}},
	} {
		for _, value := range c.values {
			var got everyType
			if problems := streams.Bind(&got, map[string]any{c.option: value}); problems != nil {
				t.Errorf("%s = %#v: %v", c.option, value, problems)
			}
			same(t, c.option, got, c.want, cmpopts.EquateComparable(netip.Addr{}))
		}
	}
}

func TestBindRefuses(t *testing.T) {
	for _, c := range []struct {
		option string
		value  any
		want   string
	}{
		{"flag", "true", `want a boolean, not "true"`},
		{"flag", int64(1), `want a boolean, not 1`},
		{"flag", untyped("yes"), `want a boolean, not "yes"`},
		{"int", 1.5, `want a whole number, not 1.5`},
		{"int", "3", `want a whole number, not "3"`},
		{"int", untyped("99999999999999999999"), `want a whole number, not "99999999999999999999"`},
		{"int", []any{int64(1)}, `want a whole number, not a list`},
		{"float", true, `want a number, not true`},
		{"text", int64(65), `want a string, not 65`},
		{"text", map[string]any{}, `want a string, not a table`},
		{"kind", "lfet", `unknown kind "lfet" (did you mean "left"?)`},
		{"kinds", []any{"left", "cross"}, `unknown kinds "cross" (choose from inner, left)`},
		{"maybe", "cross", `unknown maybe "cross" (choose from inner, left)`},
		{"wait", int64(30), `want a duration, such as "30s", not 30`},
		{"wait", untyped("30"), `want a duration, such as "30s", not "30"`},
		{"size", int64(-1), `"-1" is not a size, such as 512MiB or 2G`},
		{"size", true, `want a size, not true`},
		{"address", int64(1), `want a string, not 1`},
		{"ints", []any{int64(1), "x"}, `want a whole number, not "x"`},
		{"ints", nil, `want a list of whole numbers`},
		{"limit", "x", `want a whole number, not "x"`},
		{"Int", int64(1), `unknown option "Int" (did you mean "int"?)`},
	} {
		got := streams.Bind(new(everyType), map[string]any{c.option: c.value})
		same(t, "problems", fmt.Sprint(got), "["+c.option+": "+c.want+"]")
	}
}

type knnOptions struct {
	K       int           `option:"k,required" doc:"How many vote."`
	Metric  string        `option:"metric" choices:"l1,l2"`
	Wait    time.Duration `option:"wait"`
	Weights []float64     `option:"weights"`
}

func knnRegistry() *streams.Registry[knnOptions] {
	r := streams.NewRegistry[knnOptions]("model")
	defaults := knnOptions{Metric: "l2", Wait: time.Minute, Weights: []float64{1}}
	streams.Register(r, "knn", "Votes.", defaults, func(o knnOptions) (knnOptions, error) {
		if o.K < 1 {
			return o, errors.Join(streams.OptionError{Option: "k", Err: errors.New("too small")}, errors.New("no model"))
		}
		return o, nil
	})
	return r
}

func TestRegistry(t *testing.T) {
	r := knnRegistry()
	streams.Register(r, "bayes", "", struct{}{}, func(struct{}) (knnOptions, error) { return knnOptions{}, nil })
	same(t, "names", r.Names(), []string{"bayes", "knn"})
	_, err := r.Lookup("kmn")
	same(t, "a misspelt name", fmt.Sprint(err), `unknown model "kmn" (did you mean "knn"?)`)

	entry, err := r.Lookup("knn")
	must(t, err)
	same(t, "options", entry.Options, []streams.Option{
		{Name: "k", Type: "whole number", Doc: "How many vote.", Required: true},
		{Name: "metric", Type: "string", Default: "l2", Choices: []string{"l1", "l2"}},
		{Name: "wait", Type: "duration", Default: "1m0s"},
		{Name: "weights", Type: "list of numbers", Default: "[1]"},
	}, cmpopts.IgnoreUnexported(streams.Option{}))

	got, _ := entry.Build(map[string]any{"k": 3, "metric": "l1", "weights": 5})
	same(t, "with values", got, knnOptions{3, "l1", time.Minute, []float64{5}})
	got, _ = entry.Build(map[string]any{"k": 1})
	same(t, "with defaults, afterwards", got, knnOptions{1, "l2", time.Minute, []float64{1}})
}

func TestBuildListsAllProblems(t *testing.T) {
	entry, err := knnRegistry().Lookup("knn")
	must(t, err)
	_, problems := entry.Build(map[string]any{"wait": true, "metrik": "l1"})
	same(t, "from binding", fmt.Sprintf("%s", problems),
		`[option "k" is required wait: want a duration, such as "30s", not true metrik: unknown option "metrik" (did you mean "metric"?)]`)
	_, problems = entry.Build(map[string]any{"k": 0})
	same(t, "from build", fmt.Sprintf("%q", problems), `["k: too small" "no model"]`)
	same(t, "the option", problems[0].Option, "k")
}

func TestMistakesInADeclarationPanic(t *testing.T) {
	type badType struct {
		N uint `option:"n"`
	}
	type badFlag struct {
		N int `option:"n,requierd"`
	}
	for want, declare := range map[string]func(){
		`model "knn" is registered twice`: func() { streams.Register[struct{}](knnRegistry(), "knn", "", struct{}{}, nil) },
		"badType cannot be an option":     func() { streams.Options(badType{}) },
		"badFlag cannot be an option":     func() { streams.Options(badFlag{}) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got panic %s, want %s", got, want)
				}
			}()
			declare()
		}()
	}
}

func TestUnknown(t *testing.T) {
	valid := []string{"mpi", "round-robin", "shm", "tcp"}
	const all = " (choose from mpi, round-robin, shm, tcp)"
	for name, want := range map[string]string{
		"smh": ` (did you mean "shm"?)`, "TCP": ` (did you mean "tcp"?)`, "mp": ` (did you mean "mpi"?)`,
		"roundrobbin": ` (did you mean "round-robin"?)`, "udp": all, "": all,
	} {
		same(t, name, streams.Unknown("x", name, valid).Error(), fmt.Sprintf("unknown x %q%s", name, want))
	}
	same(t, "no choices", streams.Unknown("x", "udp", nil).Error(), `unknown x "udp"`)
	same(t, "many choices", streams.Unknown("x", "udp", make([]string, 25)).Error(), `unknown x "udp"`)
}

func TestSize(t *testing.T) {
	for text, want := range map[string]streams.Size{
		"0": 0, "17": 17, "17B": 17, "1k": 1024, "1.5KB": 1536, "512MiB": 512 << 20, " 2 g ": 2 << 30, "3TiB": 3 << 40,
	} {
		var got streams.Size
		must(t, got.UnmarshalText([]byte(text)))
		same(t, text, got, want)
	}
	for _, text := range []string{"", "G", "-1", "1X", "1Gi", "1GBs", "1.2.3", "1e3", "NaN", "9999999T"} {
		if got := streams.Size(7); got.UnmarshalText([]byte(text)) == nil || got != 7 {
			t.Errorf("%q was read as %d", text, got)
		}
	}
	for size, want := range map[streams.Size]string{1<<20 - 1: "1 MiB", 0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 64 << 20: "64 MiB", 1 << 50: "1024 TiB"} {
		same(t, want, size.String(), want)
	}
}
