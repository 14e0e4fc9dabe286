package topology

import (
	"path"
	"reflect"
	"runtime"
	"strings"

	"github.com/watershed-hpc/watershed/filters"
	"github.com/watershed-hpc/watershed/streams"
)

// UsersOwn says whether a name is registered, and is not built in.
func UsersOwn[T any](r *streams.Registry[T], name string) bool {
	entry, err := r.Lookup(name)
	return err == nil && !builtIn(entry.Package)
}

// BuiltIn says whether a filter of that name comes with watershed.
func BuiltIn(name string) bool {
	entry, err := filters.Registry.Lookup(name)
	return err == nil && builtIn(entry.Package)
}

// replacesStart says whether a user's filter is a built-in one with another Start.
func replacesStart(entry *streams.Entry[filters.Spec], spec filters.Spec) bool {
	return !builtIn(entry.Package) && spec.Start != nil && builtIn(folderOf(spec.Fit)) && !builtIn(folderOf(spec.Start))
}

var module = path.Dir(reflect.TypeFor[streams.Record]().PkgPath())

// builtIn says whether an import path is in or below filters or streams.
// streams.Register goes by the same rule, and does not export it.
func builtIn(pkg string) bool {
	return strings.HasPrefix(pkg+"/", module+"/filters/") || strings.HasPrefix(pkg+"/", module+"/streams/")
}

// folderOf is the path above a function's package. That of a Start made by filters.Map
// is thus not built in, as it runs the code of whoever called Map.
func folderOf(function any) string {
	name, _, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name(), "[")
	return path.Dir(name)
}
