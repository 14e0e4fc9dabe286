package streams

import (
	"fmt"
	"strings"
)

// Unknown returns the error for a name that is not among the valid ones. It
// offers the nearest, or lists them if none is near and they are few.
func Unknown(kind, name string, valid []string) error {
	best, least := "", min(1+len(name)/4, 3)+1
	for _, v := range valid {
		if abs(len(v)-len(name)) >= least {
			continue
		}
		if d := distance(strings.ToLower(name), strings.ToLower(v)); d < least {
			best, least = v, d
		}
	}
	switch {
	case best != "":
		return fmt.Errorf("unknown %s %q (did you mean %q?)", kind, name, best)
	case len(valid) > 0 && len(valid) <= 24:
		return fmt.Errorf("unknown %s %q (choose from %s)", kind, name, strings.Join(valid, ", "))
	}
	return fmt.Errorf("unknown %s %q", kind, name)
}

func abs(n int) int { return max(n, -n) }

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, last, row = last, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := last[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(last[j]+1, row[j-1]+1, change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
