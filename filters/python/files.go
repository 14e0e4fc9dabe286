package python

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// files lists what a checkpoint must find unchanged: the function's file, and the
// modules beside it that it imports. The step of a job has those listed, and digests for its own file.
func (o options) files(map[string]string) []string {
	var found []string
	root := "."
	if place, _ := o.source(); strings.HasSuffix(place, ".py") {
		root, found = filepath.Dir(place), []string{filepath.Clean(place)}
	} else if place != "" {
		found = modulesOf(root, place)
	}
	for i := 0; i < len(found); i++ {
		for _, file := range importsOf(found[i], root) {
			if !slices.Contains(found, file) {
				found = append(found, file)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(found, o.Modules, o.Depends))))
}

const wholeGraph = "graph"

// digests leaves out that of the graph, which changes with any other step.
func (o options) digests() map[string]string {
	own := maps.Clone(o.Digests)
	delete(own, wholeGraph)
	return own
}

func (o options) untracked(map[string]string) string {
	if o.Depends != nil {
		return ""
	}
	return "the data files that its function opens, other than the job's input"
}

var importPattern = sync.OnceValue(func() *regexp.Regexp { // Unicode's classes would slow every start
	return regexp.MustCompile(`(?m)(?:^|[:;])[ \t]*(?:from[ \t]+(\.*)([\pL\pN_.]*)[ \t]+)?import[ \t]*(\([^)]*\)|(?:[^\n;#\\]|\\\r?\n)+)`)
})

// importsOf errs on the side of too many, as it also reads strings and code that never runs.
func importsOf(file, root string) (found []string) {
	text, _ := os.ReadFile(file) // whoever takes the list reports that
	for _, m := range importPattern().FindAllStringSubmatch(string(text), -1) {
		dir, from := root, m[2]
		if m[1] != "" {
			dir = filepath.Join(file, strings.Repeat("../", len(m[1])))
		}
		for _, name := range strings.FieldsFunc(m[3], func(r rune) bool { return strings.ContainsRune(", \t\r\n()\\", r) }) {
			found = append(found, modulesOf(dir, strings.TrimPrefix(from+"."+name, "."))...)
		}
	}
	return found
}

// modulesOf lists the files below a folder that the import of a dotted name runs.
func modulesOf(dir, name string) (found []string) {
	for part := range strings.SplitSeq(name, ".") {
		dir = filepath.Join(dir, part)
		for _, file := range []string{dir + ".py", filepath.Join(dir, "__init__.py")} {
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
				found = append(found, file)
			}
		}
	}
	return found
}
