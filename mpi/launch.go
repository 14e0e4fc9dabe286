package mpi

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// A Launch is this process's place in the job, as its launcher states it.
type Launch struct {
	Rank int
	Size int // 0 if the launcher does not say
}

// A launcher is known by the variables that it gives each process.
type launcher struct{ rank, size string }

// In order of precedence: mpirun within an allocation starts its helpers with
// srun, so its ranks inherit Slurm's counts, which are not theirs.
var (
	openMPIRun = launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}
	pmi        = launcher{"PMI_RANK", "PMI_SIZE"}
	pmix       = launcher{"PMIX_RANK", ""}
	slurmStep  = launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}
)

func (l launcher) read() (launch Launch, ok bool) {
	rank, err := strconv.Atoi(os.Getenv(l.rank))
	size, _ := strconv.Atoi(os.Getenv(l.size))
	if err != nil || rank < 0 {
		return Launch{}, false
	}
	// A batch script's own shell has a SLURM_PROCID too, but is no step.
	if l == slurmStep && size < 1 {
		return Launch{}, false
	}
	return Launch{rank, max(size, 0)}, true
}

func (l launcher) present() bool {
	_, ok := l.read()
	return ok
}

// Launched tells, from the environment alone, whether mpirun or srun started
// this process. It is false in a batch script's own shell.
func Launched() (Launch, bool) {
	for _, l := range []launcher{openMPIRun, pmi, pmix, slurmStep} {
		launch, ok := l.read()
		if !ok {
			continue
		}
		if step, _ := slurmStep.read(); l == pmix && step.Rank == launch.Rank {
			launch.Size = step.Size
		}
		return launch, true
	}
	return Launch{}, false
}

var errNoMPI = errors.New("this watershed was built without MPI (CGO_ENABLED=0) and runs in one process only: " +
	"start it without mpirun or srun, or put an MPI's mpicc on PATH (module load openmpi) and run make build")

// mismatch explains a launcher that the linked library cannot talk to.
func mismatch(version, consequence string) error {
	fix := "the mpirun of that MPI, or srun --mpi=pmi2"
	if isOpenMPI(version) {
		fix = "Open MPI's mpirun, or srun --mpi=pmix"
	}
	return fmt.Errorf("this watershed is linked with %s, which cannot use this launcher (%s): %s; start it with %s",
		version, describeLauncher(), consequence, fix)
}

func describeLauncher() string {
	switch {
	case openMPIRun.present():
		return "Open MPI's mpirun"
	case pmi.present():
		return "srun --mpi=pmi2, or the mpirun of another MPI"
	case pmix.present():
		return "srun --mpi=pmix, or another that speaks PMIx"
	}
	return "srun with no --mpi mode"
}

func isOpenMPI(version string) bool { return strings.HasPrefix(version, "Open MPI") }

// checkWorld refuses a launch whose processes each found themselves alone.
func checkWorld(version string, size int) error {
	launch, _ := Launched()
	if size > 1 || launch.Size <= 1 && launch.Rank == 0 {
		return nil
	}
	return mismatch(version, "each process would run the whole job by itself")
}

// shortVersion cuts a library's description of itself down to name and number.
func shortVersion(description string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(description), "\n")
	line, _, _ = strings.Cut(line, ",")
	line = strings.Join(strings.Fields(line), " ")
	return strings.NewReplacer("MPI VERSION : ", "", " Version:", "", " Version :", "").Replace(line)
}
