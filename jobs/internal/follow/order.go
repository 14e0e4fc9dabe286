package follow

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sortNew puts the files that have not been begun last, oldest first.
func (s *logs) sortNew() {
	if !slices.ContainsFunc(s.all, func(l *log) bool { return !l.begun }) {
		return
	}
	stage := func(l *log) int {
		switch {
		case l.begun:
			return 0
		case l.size > 0:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(s.all, func(a, b *log) int {
		if order := cmp.Compare(stage(a), stage(b)); order != 0 || a.begun {
			return order
		}
		return cmp.Or(a.modified.Compare(b.modified), compareNames(a.path, b.path))
	})
	sortScrambled(s.all, func(l *log) bool { return stage(l) == 1 })
}

// numberedRotation finds app.log in app.log.1 and app.log-2024-01-31.
var numberedRotation = regexp.MustCompile(`^(.*?)[.-][0-9][0-9_-]*$`)

// unpacked is a name as it was before compression.
func unpacked(name string) string {
	if ext := filepath.Ext(name); slices.Contains([]string{".gz", ".zst", ".bz2", ".xz"}, ext) {
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// sortScrambled goes by name for a log whose times put it before one of its own
// rotations. Such times come from cp or git, and say nothing about the lines.
func sortScrambled(all []*log, isNew func(*log) bool) {
	current := map[string]int{}
	for i, l := range all {
		if isNew(l) {
			current[l.path] = i
		}
	}
	families := map[int][]int{} // the places of the rotations, by that of their log
	for i, l := range all {
		if m := numberedRotation.FindStringSubmatch(unpacked(l.path)); m != nil && isNew(l) {
			if at, ok := current[m[1]]; ok {
				families[at] = append(families[at], i)
			}
		}
	}
	for at, places := range families {
		if slices.Max(places) < at {
			continue
		}
		places = slices.Sorted(slices.Values(append(places, at)))
		var family []*log
		for _, i := range places {
			family = append(family, all[i])
		}
		slices.SortFunc(family, func(a, b *log) int { return compareNames(a.path, b.path) })
		for n, i := range places {
			all[i] = family[n]
		}
	}
}

// compareNames puts app.log.2 before app.log.1, and any rotated name before
// app.log. File times are too coarse to order a copy and the lines after it.
func compareNames(a, b string) int {
	if strings.HasPrefix(a, b+"-") || strings.HasPrefix(a, b+".") {
		return -1
	} else if strings.HasPrefix(b, a+"-") || strings.HasPrefix(b, a+".") {
		return 1
	}
	generation := func(name string) (string, int) {
		n, err := strconv.Atoi(strings.TrimPrefix(filepath.Ext(name), "."))
		if err != nil || len(filepath.Ext(name)) > len(".999") {
			return name, 0
		}
		return strings.TrimSuffix(name, filepath.Ext(name)), n
	}
	a, i := generation(unpacked(a))
	b, j := generation(unpacked(b))
	return cmp.Or(strings.Compare(a, b), cmp.Compare(j, i))
}
