package main

import (
	"flag"
	"fmt"
	"go/doc"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "record the public API")

const (
	module  = "github.com/watershed-hpc/watershed"
	listing = "testdata/api.txt"
)

// The public API is promised for good, so every change to it must be seen.
func TestAPIIsAsRecorded(t *testing.T) {
	var now []string
	for _, pkg := range publicPackages(t) {
		now = append(now, describe(pkg)...)
	}
	slices.Sort(now)
	if *update {
		if err := os.WriteFile(listing, []byte(strings.Join(now, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(listing)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range recorded {
		if !slices.Contains(now, line) {
			t.Errorf("gone or changed, which breaks programs: %s", line)
		}
	}
	for _, line := range now {
		if !slices.Contains(recorded, line) {
			t.Errorf("new; if it is to be kept for good, record it with -update: %s", line)
		}
	}
}

func TestPublicPackagesHaveACommentAndAnExample(t *testing.T) {
	for _, fields := range goList(t, "{{.ImportPath}}\t{{.Name}}\t{{.Dir}}\t{{.Doc}}", module+"/...") {
		if !public(fields[0], fields[1]) {
			continue
		}
		if !strings.HasPrefix(fields[3], "Package "+fields[1]+" ") {
			t.Errorf("%s has no package comment", fields[0])
		}
		if !hasRunnableExample(t, fields[2]) {
			t.Errorf("%s has no example with an output, so none that go test runs", fields[0])
		}
	}
}

func hasRunnableExample(t *testing.T, dir string) bool {
	names, _ := filepath.Glob(filepath.Join(dir, "*_test.go"))
	return slices.ContainsFunc(names, func(name string) bool {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		return slices.ContainsFunc(doc.Examples(file), func(e *doc.Example) bool { return e.Output != "" })
	})
}

func public(path, name string) bool {
	return strings.HasPrefix(path, module+"/") && name != "main" && !strings.Contains(path, "/internal") && !strings.HasPrefix(path, module+"/examples") && path != module+"/docs"
}

func goList(t *testing.T, format string, args ...string) (rows [][]string) {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-f", format}, args...)...)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows
}

func publicPackages(t *testing.T) (packages []*types.Package) {
	t.Helper()
	compiled := map[string]string{}
	rows := goList(t, "{{.ImportPath}}\t{{.Name}}\t{{.Export}}", "-export", "-deps", module+"/...")
	for _, fields := range rows {
		compiled[fields[0]] = fields[2]
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, fields := range rows {
		if public(fields[0], fields[1]) {
			pkg, err := from.Import(fields[0])
			if err != nil {
				t.Fatal(err)
			}
			packages = append(packages, pkg)
		}
	}
	return packages
}

// describe gives a line for the package, and for each exported name, field and method.
func describe(pkg *types.Package) []string {
	short := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		return other.Name()
	}
	var lines []string
	add := func(format string, args ...any) {
		lines = append(lines, strings.TrimPrefix(pkg.Path(), module+"/")+": "+fmt.Sprintf(format, args...))
	}
	add("package %s", pkg.Name())
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		named, isNamed := object.Type().(*types.Named)
		_, isType := object.(*types.TypeName)
		switch constant, isConstant := object.(*types.Const); {
		case !object.Exported():
		case isConstant:
			add("%s = %s", types.ObjectString(object, short), constant.Val())
		case isType && isNamed:
			describeType(named, short, add)
		default:
			add("%s", types.ObjectString(object, short))
		}
	}
	return lines
}

func describeType(named *types.Named, short types.Qualifier, add func(string, ...any)) {
	name := types.TypeString(named, short)
	if fields, ok := named.Underlying().(*types.Struct); ok {
		add("type %s struct", name)
		for field := range fields.Fields() {
			if field.Exported() {
				add("field %s.%s %s", name, field.Name(), types.TypeString(field.Type(), short))
			}
		}
	} else {
		add("type %s %s", name, types.TypeString(named.Underlying(), short))
	}
	for method := range named.Methods() {
		if method.Exported() {
			add("%s", types.ObjectString(method, short))
		}
	}
}
