package topology

import (
	"math"
	"slices"
	"strings"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/jobs/internal/jobfile"
	"github.com/watershed-hpc/watershed/streams"
)

// A stepDecl is a filter, an encoder or a decoder while the job is checked.
type stepDecl struct {
	Step
	at       jobfile.Place
	settings jobfile.Settings
	table    *jobfile.Table
	unfitted filters.Spec
}

// A filterDecl is a [filters.NAME] table while the job is checked.
type filterDecl struct {
	*Filter
	step    stepDecl
	built   bool // Spec is known
	placed  bool // Instances, Ranks and Partial are known
	in, out []*streamDecl
	from    *jobfile.Node
	// A stream whose end has a finding may have been meant for this filter.
	mayHaveIn, mayHaveOut bool
}

var (
	filterKeys   = []string{"use", "from", "instances", "ranks", "threads", "gpus", "partial"}
	reservedKeys = []string{"memory", "slots", "hosts"}
	// laterKeys yield to an option of the same name, which a filter may have had before them.
	laterKeys = slices.Concat(limitKeys, []string{"from", "threads", "gpus"})
)

// A filterReader adds the [filters.NAME] tables to a graph.
type filterReader struct {
	jobfile.Binder
	graph *graph
	src   *Source
}

func (r filterReader) read(name string, at jobfile.Place, t *jobfile.Table) {
	f := &filterDecl{Filter: &Filter{Name: name, Place: r.Where(at)}, step: stepDecl{at: at}}
	r.graph.filters, r.graph.byName[name] = append(r.graph.filters, f), f
	for _, key := range reservedKeys {
		if n := t.Get(key); n != nil {
			r.Fail(n.At, "the key %q is reserved for the engine, and this version does not take it", key)
		}
	}
	t = t.Without(reservedKeys...)
	if t.Get("use") == nil {
		r.failNoUse(t, at)
	}
	if use, ok := r.Word("use", t.Get("use")); ok {
		if entry, err := r.src.lookUpFilter(use); err == nil {
			f.step, f.built = buildStep(r.Binder, entry, t, at, filterKeys...)
			f.Step, t = f.step.Step, withoutOwn(t, entry)
		} else if _, err := streams.Codecs.Lookup(use); err == nil {
			r.Fail(t.Get("use").At, "%q is a codec, not a filter; name it in a stream's encoders", use)
		} else {
			r.Unknown(t.Get("use").At, "filter", use, filters.Registry.Names())
		}
	}
	f.placed, f.from = r.readPlacement(f, t), t.Get("from")
	f.placed = r.readResources(f, t) && f.placed
}

// withoutOwn leaves the later keys that are the engine's to read.
func withoutOwn(t *jobfile.Table, entry *streams.Entry[filters.Spec]) *jobfile.Table {
	return t.Without(slices.DeleteFunc(jobfile.OptionNames(entry.Options), func(name string) bool { return !slices.Contains(laterKeys, name) })...)
}

func (r filterReader) failNoUse(t *jobfile.Table, at jobfile.Place) {
	for key, n := range t.All() {
		if jobfile.Nearest(key, []string{"use"}) != "" {
			r.Unknown(n.At, "key", key, []string{"use"})
			return
		}
	}
	r.Fail(at, "the key use is missing: it names the filter to run (see \"watershed list\")")
}

func buildStep(b jobfile.Binder, entry *streams.Entry[filters.Spec], t *jobfile.Table, at jobfile.Place, own ...string) (stepDecl, bool) {
	spec, given, ok := jobfile.Build(b, entry, t, at, slices.Concat(own, limitKeys)...)
	if replacesStart(entry, spec) {
		spec.Fit = nil // it would put the built-in Start back
	}
	step := stepDecl{Step{Use: entry.Name, Spec: spec, Place: b.Where(at), Options: t.Given(entry.Options)}, at, given, t, spec}
	if spec.Digests != nil {
		delete(step.Options, "digests")
	}
	if ok {
		readLimits(b, &step, withoutOwn(t, entry))
	}
	for _, port := range spec.In {
		if port.After != "" && (port.After == port.Name || !slices.Contains(inputNames(spec), port.After)) {
			b.Fail(at, "%q is declared wrongly: its port %q waits for %q, which is not another of its inputs", entry.Name, port.Name, port.After)
		}
	}
	return step, ok
}

func inputNames(spec filters.Spec) []string {
	names := make([]string, len(spec.In))
	for i, port := range spec.In {
		names[i] = port.Name
	}
	return names
}

func (r filterReader) readPlacement(f *filterDecl, t *jobfile.Table) (ok bool) {
	var keys struct {
		Instances *int `option:"instances"`
		Partial   bool `option:"partial"`
	}
	ok = r.Bind(t, f.step.at, &keys)
	f.Partial = keys.Partial
	single := f.built && f.Spec.Single && !f.Partial
	switch n, at := keys.Instances, t.PlaceOf("instances", f.step.at); {
	case !ok:
	case n == nil && single:
		f.Instances = 1
	case n == nil:
	case *n < 1 || *n > maxInstances:
		r.Fail(at, "instances: want a number from 1 to %d, not %d; leave it out for one per slot", maxInstances, *n)
		ok = false
	case *n > 1 && single:
		r.Fail(at, "%q needs all records at one instance, not %d; set partial = true for a result from each", f.Use, *n)
		ok = false
	default:
		f.Instances = *n
	}
	return r.readRanks(f, t.Get("ranks")) && ok
}

func (r filterReader) readResources(f *filterDecl, t *jobfile.Table) bool {
	var keys struct {
		Threads *int     `option:"threads"`
		GPUs    *float64 `option:"gpus"`
	}
	before := r.Count()
	if !r.Bind(t, f.step.at, &keys) {
		return false
	}
	if keys.Threads != nil {
		if f.Threads = *keys.Threads; f.Threads < 1 || f.Threads > maxThreads {
			r.Fail(t.Get("threads").At, "threads: want a number from 1 to %d, not %d", maxThreads, f.Threads)
		}
	}
	if keys.GPUs != nil {
		f.GPUs = *keys.GPUs
		if part, whole := f.GPUs >= leastGPU && f.GPUs < 1, f.GPUs >= 0 && f.GPUs <= maxGPUs && f.GPUs == math.Floor(f.GPUs); !part && !whole {
			r.Fail(t.Get("gpus").At, "gpus: want a whole number up to %d, or a part of one GPU from %v, not %v", maxGPUs, leastGPU, f.GPUs)
		}
	}
	return r.Count() == before
}

// readRanks takes a set as text, one rank, or a list of either.
func (r filterReader) readRanks(f *filterDecl, n *jobfile.Node) bool {
	if n == nil {
		return true
	}
	r.Structure(n)
	var parts []string
	for _, item := range n.Items() {
		if !item.Usable() {
			return false
		}
		text, isText := item.Text()
		if !isText {
			text = item.Describe()
		}
		parts = append(parts, text)
	}
	var err error
	if f.Ranks, err = parseRanks(strings.Join(parts, ",")); err != nil {
		r.Fail(n.At, "ranks: %v", err)
	}
	return err == nil
}
