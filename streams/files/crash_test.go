package files

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The job of these tests replaces a folder and a file with a stale side file,
// and adds a file in another folder.
const jobOutputs = "out a.txt sub/b.txt"

func oldOutput() tree {
	return tree{"a.txt": "old", "_a.txt.watershed-stale.tsv": "stale", "sub/other": ""}.published("out", "old", "old", "old")
}

func newOutput() tree {
	return tree{"a.txt": "12", "_a.txt.watershed-skipped.tsv": "bad", "sub/b.txt": "12", "sub/other": ""}.published("out", "1", "2")
}

func runJob() error {
	c, err := Stage(context.Background(), destinations(jobOutputs), nil, true)
	if err != nil {
		return err
	}
	_, err = c.Attach(1, "skipped.tsv", []byte("bad"))
	for _, o := range c.Outputs() {
		err = firstOf(err, writeParts(o, "1", "2"))
	}
	if err != nil {
		return firstOf(err, c.Discard())
	}
	return c.Publish(context.Background(), []int{2, 2, 2})
}

// A bench runs that job again and again in one folder.
type bench struct {
	*testing.T
	base FileSystem
}

func newBench(t *testing.T, base FileSystem) bench {
	enter(t, nil)
	return bench{t, base}
}

func (b bench) use(rule func(int) (before, after error)) *faulty {
	system := &faulty{FileSystem: b.base, rule: rule}
	useSystem(b.T, system)
	return system
}

// run starts from the old output.
func (b bench) run(rule func(int) (before, after error)) (*faulty, error) {
	for _, entry := range get(os.ReadDir(".")) {
		must(os.RemoveAll(entry.Name()))
	}
	oldOutput().plant()
	system := b.use(rule)
	return system, runJob()
}

// index finds the first operation from start that matches, counting from 1.
func (b bench) index(pattern string, start int) int {
	b.Helper()
	system := get(b.run(stopAfter(math.MaxInt)))
	for i := start; i < len(system.log); i++ {
		if regexp.MustCompile(pattern).MatchString(system.log[i]) {
			return i + 1
		}
	}
	b.Fatalf("no operation after %d matches %s:\n%s", start, pattern, strings.Join(system.log, "\n"))
	return 0
}

var commitPoint = `^rename .*` + digest("out") + `.*/intent$`

// resume is a later run without --overwrite, which finds output either way.
func (b bench) resume() {
	b.Helper()
	b.use(stopAfter(math.MaxInt))
	if _, err := Stage(b.Context(), destinations(jobOutputs), nil, false); !errors.Is(err, fs.ErrExist) {
		b.Fatalf("the next run gave %v", err)
	}
}

// wantWhole checks what a reader sees: nothing half made, no old beside new.
func (b bench) wantWhole() {
	b.Helper()
	seen := survey(false)
	matches := func(version tree) bool {
		for _, output := range []string{"out/", "a.txt", "sub/b.txt"} {
			only := func(files tree) tree {
				files = maps.Clone(files)
				maps.DeleteFunc(files, func(path, _ string) bool { return !strings.HasPrefix(path, output) })
				return files
			}
			if part := only(seen); len(part) > 0 && !maps.Equal(part, only(version)) {
				return false
			}
		}
		return true
	}
	if !matches(oldOutput()) && !matches(newOutput()) {
		b.Errorf("a reader sees %v", seen)
	}
}

func TestStopAfterEveryOperation(t *testing.T) {
	for _, base := range []FileSystem{local{}, withoutFlag{}} {
		b := newBench(t, base)
		committed, total := b.index(commitPoint, 0), get(b.run(stopAfter(math.MaxInt))).count()
		wantTree(t, newOutput())
		for n := range total {
			_, err := b.run(stopAfter(n))
			b.wantWhole()
			if err == nil && !maps.Equal(survey(false), newOutput()) {
				t.Error("Publish succeeded without the output")
			}
			if b.resume(); n < committed {
				wantTree(t, oldOutput())
			} else {
				wantTree(t, newOutput())
			}
			if t.Failed() {
				t.Fatalf("%T stopped after %d of %d operations", base, n, total)
			}
		}
	}
}

func TestStopWhileFinishing(t *testing.T) {
	b := newBench(t, local{})
	committed := b.index(commitPoint, 0)
	for n := 0; ; n++ {
		_, _ = b.run(stopAfter(committed))
		system := b.use(stopAfter(n))
		// Any one destination leads to all.
		if _, err := Stage(t.Context(), destinations("sub/b.txt"), nil, false); err == nil {
			t.Fatal("the commit was not finished")
		}
		b.wantWhole()
		b.resume()
		if wantTree(t, newOutput()); t.Failed() {
			t.Fatalf("stopped after %d operations", n)
		}
		if system.count() <= n {
			return
		}
	}
}

// One operation fails, before or after it has had its effect, and the run goes on.
func TestFailEveryOperation(t *testing.T) {
	b := newBench(t, local{})
	for n := range 2 * get(b.run(stopAfter(math.MaxInt))).count() {
		system, err := b.run(func(i int) (before, after error) {
			switch {
			case i != n/2+1:
				return nil, nil
			case n%2 == 0:
				return errFault, nil
			}
			return nil, errFault
		})
		want := newOutput()
		if err != nil {
			want = oldOutput()
			wantError(t, err, errFault.Error())
		}
		if seen := survey(false); !maps.Equal(seen, want) {
			t.Errorf("the run gave %v and left %v", err, seen)
		}
		b.resume()
		if wantTree(t, want); t.Failed() {
			t.Fatalf("failed %s (%d)", system.log[n/2], n)
		}
	}
}

// What a rename relies on must be on stable storage before it is made.
func TestOrderOfSyncs(t *testing.T) {
	b := newBench(t, local{})
	here := regexp.QuoteMeta(get(local{}.Resolve(".")))
	out := here + "/" + stagingPrefix + digest("out") + "[^/ ]*"
	at := 0
	for _, pattern := range []string{
		"^close .*/new/_SUCCESS$", "^sync " + out + "/new$", "^close " + out + "/intent.draft$", "^sync " + here + "$", commitPoint,
		"^sync " + out + "$", "^rename " + here + "/out ", "^rename .* " + here + "/sub/b.txt$", "^sync " + here + "$", "^sync " + here + "/sub$",
		"^remove " + out + "/intent$", "^sync " + out + "$", "^remove .*/old-0/",
	} {
		at = b.index(pattern, at)
	}
}

func TestInterruptedThenDisturbed(t *testing.T) {
	b := newBench(t, local{})
	halfWay := b.index(`^rename .*/new [^ ]*/out$`, 0) // "out" is new, and a.txt is gone

	_, _ = b.run(stopAfter(halfWay))
	tree{"a.txt": "theirs"}.plant()
	b.resume()
	want := oldOutput()
	want["a.txt"], want[get(filepath.Glob("_a.txt.replaced-*"))[0]] = "theirs", "old"
	wantTree(t, want)

	_, _ = b.run(stopAfter(halfWay))
	must(os.RemoveAll("sub"))
	b.resume()
	want = oldOutput()
	delete(want, "sub/other")
	wantTree(t, want)
}
