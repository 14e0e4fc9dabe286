// Package jobtest runs whole jobs for tests: on ranks that are goroutines of
// the test, or as processes under a real mpirun.
package jobtest

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/report"
)

// Patience is how long anything may take before it counts as hung. It is
// meant for a loaded machine and the race detector. WATERSHED_TEST_PATIENCE
// shortens it, for the search for a hang.
var Patience = cmp.Or(patienceFromEnv(), 90*time.Second)

func patienceFromEnv() time.Duration {
	d, _ := time.ParseDuration(os.Getenv("WATERSHED_TEST_PATIENCE")) // unset gives 0
	return d
}

// A Dir is the working folder of some jobs. It is removed after the test.
type Dir struct {
	t    testing.TB
	root string
}

// NewDir makes a folder that holds the given files, as pairs of name and content.
func NewDir(t testing.TB, files ...string) Dir {
	t.Helper()
	d := Dir{t, t.TempDir()}
	for pair := range slices.Chunk(files, 2) {
		d.Write(pair[0], pair[1])
	}
	return d
}

// Path is the full name of a file in the folder.
func (d Dir) Path(name string) string { return filepath.Join(d.root, name) }

// Write makes a file, and the folders above it.
func (d Dir) Write(name, content string) {
	d.t.Helper()
	Check(d.t, os.MkdirAll(filepath.Dir(d.Path(name)), 0o777))
	Check(d.t, os.WriteFile(d.Path(name), []byte(content), 0o666))
}

// Read returns a file, or the parts of an output folder one after the other.
// It fails the test if that folder is not marked as complete.
func (d Dir) Read(name string) string {
	d.t.Helper()
	info, err := os.Stat(d.Path(name))
	Check(d.t, err)
	if info.IsDir() {
		return strings.Join(d.Parts(name), "")
	}
	data, err := os.ReadFile(d.Path(name))
	Check(d.t, err)
	return string(data)
}

// Parts returns the content of each part of an output folder.
func (d Dir) Parts(name string) (parts []string) {
	d.t.Helper()
	d.Read(filepath.Join(name, "_SUCCESS"))
	entries, err := os.ReadDir(d.Path(name))
	Check(d.t, err)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "part-") {
			parts = append(parts, d.Read(filepath.Join(name, e.Name())))
		}
	}
	return parts
}

// Lines is Read, cut into lines.
func (d Dir) Lines(name string) []string {
	d.t.Helper()
	return Lines(d.Read(name))
}

// Stats reads a file that --stats wrote.
func (d Dir) Stats(name string) *report.Stats {
	d.t.Helper()
	stats := report.New()
	Check(d.t, json.Unmarshal([]byte(d.Read(name)), stats))
	return stats
}

// Names lists every file and folder below the folder, hidden ones too.
func (d Dir) Names() (names []string) {
	d.t.Helper()
	Check(d.t, fs.WalkDir(os.DirFS(d.root), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return names[1:]
}
