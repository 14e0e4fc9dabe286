package jobtest

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// A Result is how a job ended, and what it printed.
type Result struct {
	t              testing.TB
	Status         int
	Stdout, Stderr string
}

// Want ends the test unless the job had this status, and said each of messages
// exactly once on standard error.
func (r Result) Want(status int, messages ...string) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("status %d, want %d; standard error:\n%s", r.Status, status, r.Stderr)
	}
	for _, m := range messages {
		if n := strings.Count(r.Stderr, m); n != 1 {
			r.t.Fatalf("standard error has %q %d times, want once:\n%s", m, n, r.Stderr)
		}
	}
	return r
}

// Check ends the test if there is an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until something holds, and ends the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Lines cuts text into lines, without their ends.
func Lines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

// Text is the reverse of Lines.
func Text(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

// SameOrder reports the first line at which two lists differ.
func SameOrder(t testing.TB, what string, got, want []string) {
	t.Helper()
	i := 0
	for i < len(got) && i < len(want) && got[i] == want[i] {
		i++
	}
	if i < len(got) || i < len(want) {
		t.Errorf("%s: %d lines, want %d; from line %d:\n got %.200q\nwant %.200q",
			what, len(got), len(want), i+1, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
	}
}

// SameLines is SameOrder for lines that may come in any order.
func SameLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	SameOrder(t, what+", sorted", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}
