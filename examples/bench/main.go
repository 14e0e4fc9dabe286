// Bench runs watershed and its peers side by side, checks that their answers
// agree, and prints a table of their times. Run it from the top of the
// repository with make bench; docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A workload makes its data, holds one race, and adds its rows to the table.
type workload struct {
	name string
	run  func(*bench) error
}

var workloads = append([]workload{
	{"words", englishWords},
	{"words-linux", linuxWords},
	{"knn", neighbours2D},
	{"knn-64", neighbours64D},
	{"sort", sortLines},
	{"sort-256", sortIn256MB},
	{"csv", sumPlainCSV},
	{"csv-gzip", sumGzipCSV},
	{"packed-bgzip", bgzip.race},
	{"packed-xz", xz.race},
	{"packed-bzip2", bzip2.race},
	{"stream", largeRecords},
	{"stream-encrypt", encryptedRecords},
	{"stream-labeled", smallRecords},
	{"launch", launch},
	{"words-24", wordsOn24Ranks},
	{"words-10gb", tenfoldWords},
	{"words-stats", costOfFigures},
	{"words-flow", flowWords},
	{"plan", largePlan},
	{"idle", idleRanks},
	{"cat", catFilter},
	{"python", filterAndMap},
	{"python-grouped", groupedFunctions},
	{"python-tenfold", tenfoldFunctions},
	{"corpus", tenfoldCorpus},
	{"sweep", sweep},
	{"sweep-checkpoint", checkpointedSweep},
	{"sweep-parallel", sweepAgainstParallel},
	{"words-incremental", incrementalWords},
	{"follow-checkpoint", savedStream},
	{"skip-bad", manyBadRecords},
	{"superstep", emptySupersteps},
	{"spill-sort", spill("sort", false, sortCase)},
	{"spill-sort-hot", spill("sort", true, sortCase)},
	{"spill-join", spill("join", false, joinCase)},
	{"spill-join-hot", spill("join", true, joinCase)},
	{"spill-count", spill("count", false, countCase)},
	{"spill-count-hot", spill("count", true, countCase)},
}, questionWorkloads()...)

type options struct {
	data, page      string
	guide, baseline string
	scale           float64
	runs, slowRuns  int
	noSlow, prepare bool
	limit           time.Duration
}

// A bench is one run of the harness.
type bench struct {
	options
	ctx      context.Context
	root     string            // the repository
	work     string            // the folder of the command that is running
	cores    string            // as taskset takes them
	programs map[string]string // the folder in examples/ of each that has been built
	workload string            // the current one
	inputs   []string          // of the current workload
	broken   error             // why one of those could not be made
	profiles int               // the jobs that have been told to leave one
	versions []string
	rows     []row
	failed   bool
}

func main() {
	var o options
	flag.StringVar(&o.data, "data", ".cache/bench", "keep data, peers and output in `DIR`")
	flag.StringVar(&o.page, "write", "", "put the table in the marked place of `PAGE`, such as docs/performance.md")
	flag.StringVar(&o.guide, "pgo", "", "profile watershed's runs, and merge the profiles into `FILE`, such as cmd/watershed/build.pgo")
	flag.StringVar(&o.baseline, "baseline", "", "in place of the peers, race against the checkout in `DIR`, where make build has been run")
	flag.Float64Var(&o.scale, "scale", 1, "the size of the data; the targets are meant for 1")
	flag.IntVar(&o.runs, "runs", 3, "how often each program runs")
	flag.IntVar(&o.slowRuns, "slow-runs", 1, "how often a slow peer runs")
	flag.BoolVar(&o.noSlow, "no-slow", false, "leave out the slow peers")
	flag.BoolVar(&o.prepare, "prepare", false, "only make the data and install the peers")
	flag.DurationVar(&o.limit, "timeout", 15*time.Minute, "stop any one command after this long")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "Usage: make bench BENCH='[flags] [WORKLOAD...]'\n\nWorkloads, also by a pattern such as spill-*:\n  %s\n\n", names())
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(o, flag.Args()); err != nil {
		note("%v", err)
		os.Exit(1)
	}
}

func run(o options, patterns []string) error {
	chosen, err := choose(patterns)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b, err := newBench(ctx, o)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.work)

	if !b.prepare {
		if b.scale != 1 {
			note("the rows name the full sizes, but the data is %g times that", b.scale)
		}
		fmt.Print(tableHead)
	}
	for _, w := range chosen {
		b.workload, b.inputs, b.broken = w.name, nil, nil
		err := w.run(b)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil && !errors.Is(err, errOnlyPrepared) {
			b.fail(w.name, err)
		}
	}
	if !b.prepare {
		err = b.finish()
	}
	if err == nil && b.failed {
		err = errors.New("something failed or disagreed: see above")
	}
	return err
}

func newBench(ctx context.Context, o options) (b *bench, err error) {
	if o.runs < 1 || o.slowRuns < 1 || !(o.scale >= 0.001 && o.scale <= 4) {
		return nil, errors.New("-runs and -slow-runs must be at least 1, and -scale from 0.001 to 4")
	}
	b = &bench{options: o, ctx: ctx}
	if b.root, err = os.Getwd(); err != nil {
		return nil, err
	}
	if _, err := os.Stat(b.watershed()); err != nil {
		return nil, fmt.Errorf("%w: run make bench at the top of the repository", err)
	}
	if o.page != "" { // better to learn of a wrong page now than at the end
		if _, err := pageWith(o.page, ""); err != nil {
			return nil, err
		}
	}
	if o.baseline != "" {
		if b.baseline, err = filepath.Abs(o.baseline); err != nil {
			return nil, err
		}
	}
	if b.cores, err = twoCores(); err != nil {
		return nil, err
	}
	if b.data, err = filepath.Abs(o.data); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.data, 0o777); err != nil {
		return nil, err
	}
	b.work, err = os.MkdirTemp(b.data, "work-")
	return b, err
}

// choose gives the workloads that match any of the patterns, or all.
func choose(patterns []string) ([]workload, error) {
	matches := func(pattern string, w workload) bool {
		ok, _ := path.Match(pattern, w.name) // a malformed pattern matches nothing
		return ok
	}
	for _, p := range patterns {
		if !slices.ContainsFunc(workloads, func(w workload) bool { return matches(p, w) }) {
			return nil, fmt.Errorf("no workload is called %q (flags come first); there are: %s", p, names())
		}
	}
	return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
		return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(p string) bool { return matches(p, w) })
	}), nil
}

func names() string {
	var all []string
	for _, w := range workloads {
		all = append(all, w.name)
	}
	return strings.Join(all, " ")
}

func (b *bench) finish() error {
	setting := b.setting()
	fmt.Print("\n", setting)
	if b.guide != "" {
		if err := b.writeGuide(); err != nil {
			return err
		}
	}
	if b.page == "" {
		return nil
	}
	text, err := pageWith(b.page, results(b.rows)+"\n"+setting)
	if err != nil {
		return err
	}
	return os.WriteFile(b.page, []byte(text), 0o666)
}

// fail reports a failure, and keeps a row for it so that no table hides it.
func (b *bench) fail(what string, err error) {
	b.failed = true
	note("%s: %v", what, err)
	if !b.prepare {
		b.add(row{what: what, result: "**failed**"})
	}
}

func note(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...)
}
