package files

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(holdVariable); path != "" {
		holdStaging(path)
	}
	goleak.VerifyTestMain(m)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

// A tree gives the content of files by path. "-> x" is a symbolic link, "|" a
// FIFO, and a path that ends in a slash an empty folder.
type tree map[string]string

// enter moves the test into a new folder that holds files.
func enter(t *testing.T, files tree) {
	t.Chdir(t.TempDir())
	files.plant()
}

func (files tree) plant() {
	for path, content := range files {
		must(os.MkdirAll(filepath.Dir(path), 0o777))
		switch target, link := strings.CutPrefix(content, "-> "); {
		case link:
			must(os.Symlink(target, path))
		case content == "|":
			must(unix.Mkfifo(path, 0o666))
		case !strings.HasSuffix(path, "/"):
			must(os.WriteFile(path, []byte(content), 0o666))
		}
	}
}

// survey describes the working directory, with or without the stagings.
func survey(stagings bool) tree {
	files := tree{}
	must(filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
		case inStaging(path) && !stagings:
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			files[path] = "-> " + get(os.Readlink(path))
		case entry.Type() == fs.ModeNamedPipe:
			files[path] = "|"
		case !entry.IsDir():
			files[path] = string(get(os.ReadFile(path)))
		case len(get(os.ReadDir(path))) == 0:
			files[path+"/"] = ""
		}
		return err
	}))
	return files
}

func wantTree(t *testing.T, want tree) {
	t.Helper()
	if diff := cmp.Diff(want, survey(true)); diff != "" {
		t.Errorf("the files differ (-want +got):\n%s", diff)
	}
}

// published adds a folder of parts as watershed writes it.
func (files tree) published(dir string, parts ...string) tree {
	files[dir+"/_SUCCESS"], files[dir+"/.watershed"] = "", ""
	for i, part := range parts {
		files[dir+"/"+partName(i)] = part
	}
	return files
}

func writeParts(o Output, parts ...string) error {
	for i, part := range parts {
		w, err := o.Create(i, "")
		if err != nil {
			return err
		}
		_, err = io.WriteString(w, part)
		if err := firstOf(err, w.Close()); err != nil {
			return err
		}
	}
	return nil
}

// withoutPrivilege runs f on a thread that permissions bind, even for root.
func withoutPrivilege(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with f
		must(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0]))
		f()
	}()
	<-done
}

// useSystem puts system in the place of the local one until t ends.
func useSystem(t *testing.T, system FileSystem) {
	set := func(system FileSystem) {
		inUse.Lock()
		defer inUse.Unlock()
		inUse.systems[localScheme] = system
	}
	set(system)
	t.Cleanup(func() { set(local{}) })
}
