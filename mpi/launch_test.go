package mpi

import (
	"fmt"
	"strings"
	"testing"
)

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	wantIn(t, fmt.Sprint(err), parts...)
}

func setLauncher(t *testing.T, env string) {
	for _, l := range []launcher{openMPIRun, pmi, slurmStep} {
		t.Setenv(l.rank, "")
		t.Setenv(l.size, "")
	}
	t.Setenv(pmix.rank, "")
	for _, setting := range strings.Fields(env) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

func TestLaunched(t *testing.T) {
	for _, c := range []struct{ name, env, want string }{
		{"none", "", "{0 0} false"},
		{"batch script", "SLURM_PROCID=0 SLURM_NTASKS=24", "{0 0} false"},
		{"nonsense", "PMI_RANK=x PMI_SIZE=4", "{0 0} false"},
		{"Open MPI", "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=3", "{3 4} true"},
		{"Open MPI in a job", "OMPI_COMM_WORLD_RANK=9 OMPI_COMM_WORLD_SIZE=24 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", "{9 24} true"},
		{"MPICH in a job", "PMI_RANK=0 PMI_SIZE=1 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=3", "{0 1} true"},
		{"srun with PMIx", "PMIX_RANK=5 SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=6", "{5 6} true"},
		{"bare PMIx", "PMIX_RANK=0", "{0 0} true"},
		{"plain srun", "SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=6", "{2 6} true"},
	} {
		setLauncher(t, c.env)
		if got := fmt.Sprint(Launched()); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestCheckWorld(t *testing.T) {
	setLauncher(t, "PMIX_RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=6")
	wantError(t, checkWorld("MPICH 4.0.2", 1), "MPICH 4.0.2", "start it with the mpirun of that MPI, or srun --mpi=pmi2")
	setLauncher(t, "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=6")
	wantError(t, checkWorld("Open MPI v5.0.1", 1), "start it with Open MPI's mpirun, or srun --mpi=pmix")
	if err := checkWorld("MPICH 4.0.2", 24); err != nil {
		t.Errorf("a world that is larger than the step: %v", err)
	}
	setLauncher(t, "PMI_RANK=0 PMI_SIZE=1")
	if err := checkWorld("MPICH 4.0.2", 1); err != nil {
		t.Errorf("a launch of one rank: %v", err)
	}
}

func TestShortVersion(t *testing.T) {
	for description, want := range map[string]string{
		"Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4": "Open MPI v4.1.4",
		"MPICH Version:\t4.0.2\nMPICH Release date:\tThu Apr  7": "MPICH 4.0.2",
		"MPI VERSION    : CRAY MPICH version 8.1.28\nMPI BUILD":  "CRAY MPICH version 8.1.28",
	} {
		if got := shortVersion(description); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
