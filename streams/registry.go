package streams

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// A Registry holds the filters, codecs, policies, transports or file systems
// that a job file may name. One declaration of each feeds option checking,
// "watershed list" and the reference.
type Registry[T any] struct {
	kind    string
	mu      sync.RWMutex
	entries map[string]*Entry[T]
}

// NewRegistry returns an empty registry. kind names its entries in messages.
func NewRegistry[T any](kind string) *Registry[T] {
	return &Registry[T]{kind: kind, entries: map[string]*Entry[T]{}}
}

// An Entry is one declaration in a [Registry].
type Entry[T any] struct {
	Name    string
	Doc     string // its first sentence is the summary
	Package string // the import path of the package that holds its code
	Options []Option
	build   func(values map[string]any) (T, []OptionError)
}

// Register declares name. defaults is a struct of options, tagged as [Bind]
// describes. build gets a copy with the job's values set, and may refuse them;
// an [OptionError] points the user at one option's line. Every rank calls
// build, so it must not depend on files or on the host.
//
// A program's own entry takes the place of a built-in one, so that no later
// release can break it. Otherwise Register panics if the name is taken, or if a
// tag is malformed.
func Register[O, T any](r *Registry[T], name, doc string, defaults O, build func(O) (T, error)) {
	e := &Entry[T]{Name: name, Doc: doc, Package: packageOf(build), Options: Options(defaults)}
	e.build = func(values map[string]any) (built T, problems []OptionError) {
		options := defaults
		if problems = Bind(&options, values); len(problems) > 0 {
			return built, problems
		}
		built, err := build(options)
		return built, optionErrors(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch old := r.entries[name]; {
	case old == nil || old.builtIn() && !e.builtIn():
		r.entries[name] = e
	case old.builtIn() == e.builtIn():
		panic(fmt.Sprintf("%s %q is registered twice", r.kind, name))
	}
}

// builtIn says whether the entry's code is in or below filters or streams.
// The engine goes by the same rule, in topology.
func (e *Entry[T]) builtIn() bool {
	module := path.Dir(reflect.TypeFor[Batch]().PkgPath())
	return strings.HasPrefix(e.Package+"/", module+"/filters/") || strings.HasPrefix(e.Package+"/", module+"/streams/")
}

func packageOf(function any) string {
	name, _, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name(), "[")
	parent, name := path.Split(name)
	name, _, _ = strings.Cut(name, ".") // a dot in the package's own name is escaped
	return parent + name
}

// Build makes the entry's value from option values, or lists all that is
// wrong with them.
func (e *Entry[T]) Build(values map[string]any) (T, []OptionError) {
	return e.build(values)
}

// Lookup finds an entry. Its error names the nearest one that exists.
func (r *Registry[T]) Lookup(name string) (*Entry[T], error) {
	r.mu.RLock()
	e := r.entries[name]
	r.mu.RUnlock()
	if e == nil {
		return nil, Unknown(r.kind, name, r.Names())
	}
	return e, nil
}

// Names lists the entries in order.
func (r *Registry[T]) Names() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.entries))
}
