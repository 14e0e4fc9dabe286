//go:build cluster

package slurm_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// pythonCount is the folder's word count. It stands still, with the words counted,
// while the file "shut" exists.
const pythonCount = `import os, re, sys, time
from pathlib import Path

import watershed_hpc as ws

def words(line):
    assert sys.prefix == os.path.abspath("my home/venv"), sys.prefix
    assert ws.__file__.startswith(sys.prefix), ws.__file__
    return [{"word": word} for word in re.findall(r"\w+", line)]

def gate(row):
    while os.path.exists("shut"):
        Path("waiting." + os.environ["SLURM_JOB_ID"]).touch()
        time.sleep(0.1)
    return row["word"], row["n"]

def job(output: str = "out"):
    counts = ws.read_text("in/*.txt").flat_map(words, types={"word": str}).group_by("word").aggregate(n="count()")
    counts.map(gate).write_text(output)

if __name__ == "__main__":
    ws.main(job)
`

// pipInstall makes "my home/venv", with the package in it, and job.py.
func (f *folder) pipInstall(what string) {
	f.t.Helper()
	f.write("job.py", pythonCount)
	f.command("python3", "-m", "venv", "my home/venv").want(0)
	f.command("sh", "-ec", `. "my home/venv/bin/activate"; cd "$0"; export PGO=off PIP_NO_CACHE_DIR=1; `+
		shown("python.md", "MPICC=", "mpich", "openmpi", "…", what), repository).want(0)
}

// countInPython does not activate the environment, so the binary must find its Python.
func (f *folder) countInPython() {
	f.t.Helper()
	run := []string{"mpirun.openmpi", "-np", "2", "my home/venv/bin/watershed", "job.py", "--set", "output=by-pip", "--stats", "stats.json"}
	f.command(slices.Concat([]string{"env"}, localMPI, run)...).want(0)
	f.wantCounts("by-pip")
	f.wantStats(2, 1)
}

func TestPipInstallsFromGit(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	// pip clones into a new folder, so our own packages miss the build cache. This makes them quick to compile.
	f.env = []string{"GOFLAGS=" + os.Getenv("GOFLAGS") + " '-gcflags=github.com/watershed-hpc/...=-N -l -dwarf=false'"}
	f.pipInstall(shown("python.md", `"git+`, "URL", "file://"+repository))
	f.countInPython()
	const activate = `. "my home/venv/bin/activate"; `
	f.command("sh", "-ec", activate+shown("python.md", "python job.py --help")).want(0, "output")
	f.command("sh", "-ec", activate+shown("python.md", "python job.py")).want(0)
	f.wantCounts("out")

	protocol := must(filepath.Glob(f.path("my home/venv/lib/*/site-packages/watershed_hpc/_protocol.py")))[0]
	if err := os.WriteFile(protocol, []byte("PROTOCOL = 0\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	f.command("my home/venv/bin/watershed", "check", "job.py").want(2, filepath.Dir(protocol), "do not fit")

	f.command("my home/venv/bin/pip", "uninstall", "--yes", "watershed-hpc").want(0)
	if f.exists("my home/venv/bin/watershed") {
		t.Error("pip has left the binary")
	}
}

func TestAPythonJobFromAFreshEnvironmentOutlastsItsTimeLimit(t *testing.T) {
	c := newCluster(t, func() (string, error) { return t.TempDir(), nil }) // no watershed but pip's
	c.pipInstall(shown("python.md", "./jobs/python"))
	c.countInPython()
	c.write("shut", "")
	c.run(`. "my home/venv/bin/activate" && watershed sbatch job.py --tasks-per-node 2 --time 10 --checkpoint saved --stats stats.json >job.slurm`).want(0)
	id := c.submit("job.slurm")
	c.awaitGate(id)
	c.run("scontrol update job=" + id + " TimeLimit=1").want(0) // so Slurm itself warns, at its next look
	c.release(id)
	c.run("scontrol update job=" + id + " TimeLimit=10 && rm shut").want(0)
	log := c.wait(id).want(0, "stopped by SIGUSR1", "requeuing job "+id+" (1 of", "continuing from saved", "done in").output
	if strings.Contains(log, "Traceback") {
		t.Errorf("the workers did not stop quietly:\n%s", log)
	}
	c.wantResumed(3)
}
