package files

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
)

// destinations takes names that end in .txt for single files.
func destinations(names string) (dests []Destination) {
	for name := range strings.FieldsSeq(names) {
		dests = append(dests, Destination{name, strings.HasSuffix(name, ".txt")})
	}
	return dests
}

// staged returns a commit in which every destination has the given parts.
func staged(t *testing.T, names string, overwrite bool, parts ...string) *Commit {
	t.Helper()
	c, err := Stage(t.Context(), destinations(names), nil, overwrite)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { must(c.Discard()) })
	for _, o := range c.Outputs() {
		must(writeParts(o, parts...))
	}
	return c
}

func TestPublish(t *testing.T) {
	enter(t, nil)
	defer syscall.Umask(syscall.Umask(0o027))
	c := staged(t, "a/b/out/ a/none.txt one.txt caf\xe9.txt", false)
	var wire bytes.Buffer
	var outputs []Output
	must(gob.NewEncoder(&wire).Encode(c.Outputs()))
	must(gob.NewDecoder(&wire).Decode(&outputs))
	w := get(outputs[0].Create(0, ".csv.gz"))
	must(firstOf(w.Close(), w.Close()))
	big := strings.Repeat("x", 16<<20)
	must(writeParts(outputs[2], "only"))
	must(writeParts(outputs[3], "1", "", big, "4"))
	inside, beside := get(c.Attach(0, "skipped.tsv", []byte("in"))), get(c.Attach(2, "skipped.tsv", []byte("by")))
	if seen := survey(false); len(seen) > 0 {
		t.Errorf("%v shows before Publish", seen)
	}
	must(c.Publish(t.Context(), []int{1, 0, 1, 4}))
	must(c.Discard())
	wantError(t, c.Publish(t.Context(), []int{1, 0, 1, 4}), "already been published")

	if string(get(os.ReadFile("caf\xe9.txt"))) != "1"+big+"4" {
		t.Error("the joined file differs")
	}
	must(os.Remove("caf\xe9.txt"))
	wantTree(t, tree{"a/b/out/part-00000.csv.gz": "", inside: "in", "a/none.txt": "", "one.txt": "only", beside: "by"}.published("a/b/out"))
	if got := paths(get(List(t.Context(), []string{"."}))); got != "a/b/out/part-00000.csv.gz a/none.txt one.txt" {
		t.Errorf("the next job would read %s", got)
	}
	for path, want := range map[string]fs.FileMode{"a": 0o750, "a/b/out": 0o750, inside: 0o640, "one.txt": 0o640} {
		if got := get(os.Stat(path)).Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", path, got, want)
		}
	}
}

func TestOverwrite(t *testing.T) {
	kept := tree{"link": "-> real/out", "soon": "-> real/soon", "keep/x": "x", "_a.txt.bak": "mine", "_a.txt.gz.watershed-skipped.tsv": "another's"}
	enter(t, kept)
	tree{"real/out/away": "-> ../../keep", "a.txt": "old", "_a.txt.watershed-skipped.tsv": "stale"}.published("real/out", "1", "2").plant()
	must(staged(t, "link soon a.txt", true, "new").Publish(t.Context(), []int{1, 1, 1}))
	kept["a.txt"] = "new"
	wantTree(t, kept.published("real/out", "new").published("real/soon", "new"))
}

func TestRefusals(t *testing.T) {
	before := tree{
		"spark/_SUCCESS": "", "spark/part-00000": "", "empty/": "", "a.txt": "a", "fifo": "|", "data/x": "",
		"alias": "-> out", "into/part": "-> ../out/part-00000", "out/away": "-> ../data", "same.txt": "-> a.txt",
		"_b.txt.watershed-skipped.tsv": "", "loop": "-> loop",
	}.published("out", "1")
	enter(t, before)
	for _, test := range []struct {
		dests, input string
		overwrite    bool
		want         string
	}{
		{"new/deep out", "", false, "the output out already exists: pass --overwrite"},
		{"a.txt", "", false, "already exists"},
		{"spark", "", true, "only a folder that watershed wrote"},
		{"empty", "", true, "only a folder that watershed wrote"},
		{".", "", true, "only a folder that watershed wrote"},
		{"fifo", "", true, "pipe or device"},
		{"a.txt", "a.txt", true, "would replace the job's input a.txt"},
		{"same.txt", "a.txt", true, "would replace the job's input"},
		{"a.txt", "same.txt", true, "would replace the job's input"},
		{"out", "out/p*", true, "would replace the job's input out/part-00000"},
		{"alias", "out/p*", true, "would replace the job's input"},
		{"out", "alias/p*", true, "would replace the job's input"},
		{"out", "into", true, "would replace the job's input into/part"},
		{"out", "out/away", true, "would replace the job's input out/away/x"},
		{"b.txt", "_b.*", false, "would replace the job's input"},
		{"new new", "", true, "written twice"},
		{"new/a ./new/b/../a/", "", true, "are the same"},
		{"out alias", "", true, "are the same"},
		{"new new/a.txt", "", true, "one inside the other"},
		{"alias/a out", "", true, "one inside the other"},
		{"new/deep a.txt/out", "", true, "a.txt is not a folder"},
		{"new/" + strings.Repeat("x", 256), "", true, "file name too long"},
		{"loop/out", "", true, "too many levels"},
		{staging + "/x", "", true, "kept for unfinished output"},
		{"file://host/out", "", true, "file:///path"},
		{"s3://bucket/out", "", true, "unknown file system"},
	} {
		_, err := Stage(t.Context(), destinations(test.dests), get(List(t.Context(), strings.Fields(test.input))), test.overwrite)
		wantError(t, err, test.want)
		wantTree(t, before)
	}
	// An input that is only named like the output is no reason to refuse.
	tree{"out2/x": ""}.plant()
	must(get(Stage(t.Context(), destinations("out"), get(List(t.Context(), []string{"out2"})), true)).Discard())
}

func TestReadOnly(t *testing.T) {
	before := tree{}.published("out", "1")
	enter(t, before)
	must(os.Chmod("out", 0o555))
	defer func() { must(os.Chmod("out", 0o755)) }()
	withoutPrivilege(func() {
		_, err := Stage(t.Context(), destinations("out"), nil, true)
		wantError(t, err, "read-only")
		_, err = Stage(t.Context(), destinations("new/a out/b"), nil, true)
		wantError(t, err, "permission denied")
	})
	wantTree(t, before)
}

func TestFailedPublish(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, spoil := range map[string]func(*Commit) error{
		"part-00002 of 3 parts is missing":  func(c *Commit) error { return c.Publish(t.Context(), []int{2, 3}) },
		"2 parts were written instead of 1": func(c *Commit) error { return c.Publish(t.Context(), []int{1, 2}) },
		"for 2 destinations":                func(c *Commit) error { return c.Publish(t.Context(), []int{2}) },
		"canceled":                          func(c *Commit) error { return c.Publish(cancelled, []int{2, 2}) },
		"part-00001 was written twice": func(c *Commit) error {
			must(get(c.Outputs()[0].Create(1, ".gz")).Close())
			return c.Publish(t.Context(), []int{2, 2})
		},
		"part-00002 of 3": func(c *Commit) error { // it was never closed
			defer get(c.Outputs()[0].Create(2, "")).Close()
			return c.Publish(t.Context(), []int{3, 2})
		},
		"staging folder was removed": func(c *Commit) error {
			must(os.RemoveAll(c.Outputs()[1].Staging))
			return c.Publish(t.Context(), []int{2, 2})
		},
	} {
		before := tree{}.published("out", "old")
		enter(t, before)
		wantError(t, spoil(staged(t, "out new/a.txt", true, "1", "2")), want)
		wantTree(t, before)
	}
}

func TestOutputThatAppears(t *testing.T) {
	for _, intruder := range []tree{{"a.txt": "theirs"}, {"new/": ""}, {"new/x": "theirs"}, {"new": "-> nowhere"}} {
		want := tree{"a.txt": "old"}.published("out", "old")
		enter(t, want)
		c := staged(t, "out a.txt new", true, "1")
		intruder.plant()
		wantError(t, c.Publish(t.Context(), []int{1, 1, 1}), "something else wrote it")
		maps.Copy(want, intruder)
		wantTree(t, want)
	}
}

func TestOneOfManyWins(t *testing.T) {
	for _, system := range []FileSystem{local{}, withoutFlag{}} {
		for _, name := range []string{"out", "out.txt"} {
			enter(t, nil)
			useSystem(t, system)
			var commits []*Commit
			for _, content := range "abcd" {
				commits = append(commits, staged(t, name, false, string(content)))
			}
			var all sync.WaitGroup
			winners := make(chan string, len(commits))
			for i, c := range commits {
				all.Go(func() {
					if err := c.Publish(t.Context(), []int{1}); err == nil {
						winners <- string(rune('a' + i))
					} else if !errors.Is(err, errAppeared) {
						t.Error(err)
					}
				})
			}
			if all.Wait(); len(winners) != 1 {
				t.Fatalf("%d runs published %s", len(winners), name)
			}
			if name == "out" {
				wantTree(t, tree{}.published(name, <-winners))
			} else {
				wantTree(t, tree{name: <-winners})
			}
		}
	}
}

func TestDiscardKeepsSharedParents(t *testing.T) {
	enter(t, nil)
	first, second := staged(t, "a/b/one", false, "1"), staged(t, "a/two", false, "2")
	late := first.Outputs()[0]
	must(first.Discard())
	wantError(t, writeParts(late, "late"), "cannot write a/b/one")
	must(second.Publish(t.Context(), []int{1}))
	wantTree(t, tree{}.published("a/two", "2"))
}

func TestVisible(t *testing.T) {
	enter(t, nil)
	o := staged(t, "a/out", false).Outputs()[0]
	must(o.Visible())
	t.Chdir(t.TempDir()) // as on a host with a disk of its own
	synctest.Test(t, func(t *testing.T) {
		wantError(t, o.Visible(), "cannot see the folder of the output a/out")
	})
}

func TestFullDisk(t *testing.T) {
	w := &localWriter{file: get(os.OpenFile("/dev/full", os.O_WRONLY, 0))}
	_, err := w.Write([]byte("x"))
	for _, err := range []error{err, w.Close()} {
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got %v, want a full disk", err)
		}
	}
}
