package slurm

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

var ours = regexp.MustCompile(`^SLURM_|^WATERSHED|_RANK$`)

// inJob replaces Slurm's variables, and puts on PATH only the given commands,
// each a line of shell.
func inJob(t *testing.T, env string, commands map[string]string) (bin string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); ours.MatchString(name) {
			t.Setenv(name, "")
		}
	}
	bin = t.TempDir()
	for name, line := range commands {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+line+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", bin)
	for _, setting := range strings.Fields(env) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	return bin
}

func TestNothingOutsideAJob(t *testing.T) {
	inJob(t, "SLURM_CPUS_PER_TASK=4 SLURM_MEM_PER_NODE=100", nil)
	if a := Current(); a != (Allocation{}) {
		t.Errorf("got %+v", a)
	}
}

func TestMemoryPerRank(t *testing.T) {
	for env, want := range map[string]int64{
		"SLURM_MEM_PER_NODE=8000":                     2000 << 20,
		"SLURM_MEM_PER_CPU=500 SLURM_CPUS_ON_NODE=12": 1500 << 20,
		"SLURM_MEM_PER_NODE=0":                        0, // all of the node
		"SLURM_MEM_PER_NODE=-1":                       0,
		"SLURM_MEM_PER_CPU=500":                       0,
	} {
		inJob(t, "SLURM_JOB_ID=7 "+env, nil)
		if got := Current().MemoryPerRank(4); got != want {
			t.Errorf("%s: got %d, want %d", env, got, want)
		}
	}
}

func TestScratchIsTheFirstFolderThatExists(t *testing.T) {
	dir := t.TempDir()
	inJob(t, "SLURM_JOB_ID=7 SLURM_CPUS_PER_TASK=3 SLURM_TMPDIR=/no/such/folder SLURM_SCRATCH="+dir, nil)
	if a := Current(); a.Scratch != dir || a.CPUsPerTask != 3 {
		t.Errorf("got %+v", a)
	}
}

func TestDeadline(t *testing.T) {
	const array = `echo "JobId=71 TimeLimit=01:00:00 EndTime=1000 Deadline=N/A"; echo "JobId=7 TimeLimit=01:00:00 EndTime=2000 Deadline=N/A"`
	for _, c := range []struct {
		name, env, scontrol string
		want                time.Time
	}{
		{"from the environment", "SLURM_JOB_END_TIME=3000", array, time.Unix(3000, 0)},
		{"from the controller", "SLURM_PROCID=0", array, time.Unix(2000, 0)},
		{"other ranks do not ask", "OMPI_COMM_WORLD_RANK=3 SLURM_PROCID=0", array, time.Time{}},
		{"no limit", "", `echo "JobId=7 TimeLimit=UNLIMITED EndTime=2000 Deadline=N/A"`, time.Time{}},
		{"no answer", "", "exit 1", time.Time{}},
		{"controller hangs", "", "exec /bin/sleep 1000", time.Time{}},
	} {
		inJob(t, "SLURM_JOB_ID=7 "+c.env, map[string]string{"scontrol": c.scontrol})
		if got := Current().Deadline; !got.Equal(c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
