//go:build cluster

package slurm_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func (f *folder) lines(name string) []string {
	return slices.Sorted(slices.Values(strings.FieldsFunc(f.read(name), func(r rune) bool { return r == '\n' })))
}

func (f *folder) wantLines(name string, want []string) {
	f.t.Helper()
	if got := f.lines(name); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.t.Errorf("%s has %d lines, want %d: %.300q", name, len(got), len(want), got)
	}
}

func TestASweepOfAThousandFlakyRunsIsMended(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.write("sweep.toml", `
		filters.simulate = {use = "exec", command = ["sh", "simulate.sh"], each = true, retries = 1, timeout = "8s", max_failures = 20}
		streams.runs = {read = "runs", to = "simulate"}
		streams.results = {from = "simulate", write = "results.txt"}
		streams.failures = {from = "simulate.failed", write = "failed.tsv"}`)
	const sound = `echo "$1 $(hostname)" >>attempts; echo "result $1"` + "\n"
	c.write("simulate.sh", sound+`case $1:$WATERSHED_ATTEMPT in
		*00:*) echo "diverged at step $1" >&2; exit 3 ;;
		*7:1) kill -SEGV $$ ;;
		42:*) sleep 1000 ;;
		esac`)
	var runs, all, good, bad []string
	for i := 1; i <= 1000; i++ {
		runs, all = append(runs, fmt.Sprintln(i)), append(all, fmt.Sprint("result ", i))
		if i%100 == 0 || i == 42 {
			bad = append(bad, fmt.Sprint(i))
		} else {
			good = append(good, fmt.Sprint("result ", i))
		}
	}
	c.write("runs", strings.Join(runs, ""))
	const args = `--ntasks-per-node 2 "$SCRIPT" sweep.toml --checkpoint saved --incremental`
	c.sbatch(args).want(0, "11 records failed")
	c.wantLines("results.txt", good)
	var failed []string
	for _, line := range c.lines("failed.tsv") {
		reason, run, _ := strings.Cut(line, "\t")
		if failed = append(failed, run); !strings.Contains(reason, map[bool]string{true: "timed out after 8s", false: "diverged at step " + run}[run == "42"]) {
			t.Errorf("run %s failed because: %s", run, reason)
		}
	}
	if slices.Sort(failed); !slices.Equal(failed, slices.Sorted(slices.Values(bad))) {
		t.Errorf("these failed: %v", failed)
	}
	if attempts := c.lines("attempts"); len(slices.Compact(slices.Clone(attempts))) != len(attempts) || len(attempts) < 1111 {
		t.Errorf("of %d attempts, some are missing or went back to the same host", len(attempts))
	}

	c.write("simulate.sh", `echo "$1" >>again; echo "result $1"`)
	c.sbatch(args+" --retry-failed").want(0, "trying again 11 failed records", "989 results from the old program")
	c.wantLines("again", bad)
	c.wantLines("results.txt", all)
	c.wantLines("failed.tsv", nil)
}

func TestTheGPUsThatSlurmGrantsAreDealtOut(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.write("runs", strings.Repeat("run\n", 60))
	c.write("gpu.toml", `
		filters.model = {use = "exec", each = true, gpus = 1, shell = 'gpu=$(hostname)-$CUDA_VISIBLE_DEVICES; mkdir $gpu && sleep 0.1 && rmdir $gpu && echo $gpu'}
		streams.runs = {read = "runs", to = "model"}
		streams.results = {from = "model", write = "used.txt"}`)
	c.run("watershed sbatch gpu.toml --nodes 2 --tasks-per-node 4 --gpus-per-node 2 --overwrite >gpu.slurm").want(0)
	for _, args := range []string{"gpu.slurm", `--nodes 2 --ntasks-per-node 2 --gpus-per-task 1 "$SCRIPT" gpu.toml`} {
		c.sbatch(args).want(0)
		if used := c.lines("used.txt"); len(used) != 60 || !slices.Equal(slices.Compact(used), []string{"n1-0", "n1-1", "n2-0", "n2-1"}) {
			t.Errorf("sbatch %s used %q", args, used)
		}
		_ = os.Remove(c.path("used.txt"))
	}
	c.sbatch(`--ntasks-per-node 1 "$SCRIPT" gpu.toml`).want(2, "its ranks have no GPU")

	c.write("job.toml", `streams.runs = {read = "runs", to = "embed"}
		streams.results = {from = "embed", write = "used.txt"}`+"\n"+fenced("resources.md", "[filters.embed]"))
	c.write("embed.py", `import os, sys; sys.stdin.read(); print(os.uname()[1], os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"])`)
	c.wait(c.run("unset OMP_NUM_THREADS; " + shown("resources.md", "watershed sbatch")).job()).want(0)
	c.wantLines("used.txt", []string{"n1 0 4", "n1 1 4", "n2 0 4", "n2 1 4"})
}

func TestEachTaskOfAnArrayHasItsOwnCheckpoint(t *testing.T) {
	c := newCluster(t, openMPIBuild)
	c.write("job.toml", strings.Replace(c.read("job.toml"), `"out"`, `"out-${env.SLURM_ARRAY_TASK_ID}"`, 1))
	line := shown("clusters.md", "watershed sbatch job.toml --array")
	id := c.run(line + " --hold --nodes 2 --ntasks-per-node 1").job()
	c.run("scancel " + id + "_[3-30] && scontrol release " + id + "_[1-2]").want(0)
	for _, task := range []string{"1", "2"} {
		c.await("task "+task, func() bool { return c.exists("stats/" + id + "-" + task + ".json") })
		if c.wantCounts("out-" + task); !c.exists("work/" + task + "/_watershed-done") {
			t.Errorf("task %s has no checkpoint", task)
		}
	}
}
