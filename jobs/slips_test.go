package jobs_test

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/watershed-hpc/watershed/jobs/internal/jobtest"
)

const copyJob = `
	params = {input = "in", output = "out"}
	filters.all = {use = "grep", pattern = ""}
	streams.in = {read = "${input}", to = "all"}
	streams.out = {from = "all", write = "${output}"}`

func upTo(n int) (lines []string) {
	for i := range n {
		lines = append(lines, strconv.Itoa(i))
	}
	return lines
}

// inShell runs a script in which "$0" is watershed.
func inShell(t *testing.T, d jobtest.Dir, ranks int, script string) jobtest.Result {
	self, err := os.Executable()
	jobtest.Check(t, err)
	return d.Start(jobtest.Command{Ranks: ranks, Program: "bash", Args: []string{"-o", "pipefail", "-c", script, self}}).Wait()
}

func TestStandardInputIsReadByRankZero(t *testing.T) {
	t.Parallel()
	// As under mpirun, the other ranks find it empty.
	const script = `{ [ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" != 0 ] || cat in; } | "$0" job.toml --set input=/dev/stdin `
	lines := upTo(1000)
	d := jobtest.NewDir(t, "job.toml", copyJob, "in", jobtest.Text(lines))
	inShell(t, d, 3, script+"--set filters.all.ranks=1-2").Want(2, "/dev/stdin can be read only by rank 0")
	inShell(t, d, 3, script+"--set streams.in.splits=even").Want(0)
	jobtest.SameLines(t, "lines", d.Lines("out"), lines)
}

func TestAFIFOIsReadOnTheHostOfRankZero(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "job.toml", copyJob)
	jobtest.Check(t, syscall.Mkfifo(d.Path("in"), 0o600))
	w := jobtest.World{Ranks: 4, Hosts: 2}
	sets := []string{"input=" + d.Path("in"), "output=" + d.Path("out"), "streams.in.splits=even"}
	w.Sets = append(sets[:3:3], "filters.all.ranks=1,3")
	d.Run(w).Want(2, "can be read only on n0")

	go func() { _ = os.WriteFile(d.Path("in"), []byte("a\nb\n"), 0) }() // a failure shows in the output
	w.Sets = append(sets[:3:3], "filters.all.ranks=1-3")
	d.Run(w).Want(0)
	jobtest.SameOrder(t, "parts of ranks 1 to 3", d.Parts("out"), []string{"", "a\nb\n", ""})
}

func TestAPipeIsNotSharedByTwoStreams(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "job.toml", copyJob+"\n"+`streams.again = {read = "/dev/fd/0", to = "all"}`)
	inShell(t, d, 0, `: | "$0" job.toml --set input=/dev/stdin`).Want(2, "the job reads it twice")
}

func TestAClosedStandardOutputIsExplained(t *testing.T) {
	t.Parallel()
	d := jobtest.NewDir(t, "job.toml", copyJob, "in", jobtest.Text(upTo(300_000)))
	r := inShell(t, d, 0, `"$0" job.toml --threads 1 --set output=- | head -n 2`).Want(1, "standard output was closed by its reader")
	jobtest.SameOrder(t, "lines", jobtest.Lines(r.Stdout), upTo(2))
}

func TestSlipsAreRefusedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"--stats out/stats.json":            "--stats out/stats.json is or lies in the output out",
		"--stats a.txt --set output=a.txt":  "--stats a.txt is or lies in the output a.txt",
		"--profile out/cpu":                 "--profile out/cpu is or lies in the output out",
		"--scratch ./out":                   "--scratch ./out is or lies in the output out",
		"--overwrite --set output=job.toml": "would replace the job's input job.toml",
	} {
		d := jobtest.NewDir(t, "job.toml", copyJob, "in", "a\n")
		inShell(t, d, 0, fmt.Sprint(`"$0" job.toml `, flags)).Want(2, want)
		wantOnly(t, d, "in", "job.toml")
	}
}

func TestOtherRanksDrainTheirCopyOfStandardInput(t *testing.T) {
	t.Parallel()
	// Like srun, rank 1's feeder must get rid of its copy before rank 0 gets the rest.
	const script = `if [ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ]; then exec < <(cat gate in)
		else exec < <(cat in && : >gate); fi
		SLURM_STEP_ID=0 exec "$0" job.toml --set input=/dev/stdin`
	lines := upTo(100_000)
	d := jobtest.NewDir(t, "job.toml", copyJob, "in", jobtest.Text(lines))
	jobtest.Check(t, syscall.Mkfifo(d.Path("gate"), 0o600))
	inShell(t, d, 2, script).Want(0)
	jobtest.SameLines(t, "lines", d.Lines("out"), lines)
}

func TestAFolderThatCannotBeReplacedIsRefusedBeforeAnyWork(t *testing.T) {
	if t.Parallel(); os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	d := jobtest.NewDir(t, "job.toml", copyJob, "in", "a\n")
	d.Launch(0, "job.toml").Want(0)
	jobtest.Check(t, os.Chmod(d.Path("out"), 0o575)) // like another user's: writable, but not by us
	t.Cleanup(func() { _ = os.Chmod(d.Path("out"), 0o755) })
	d.Launch(0, "job.toml", "--overwrite").Want(2, "you may not write in it")
}
