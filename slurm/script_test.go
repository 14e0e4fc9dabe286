package slurm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var tools = lookUp("bash", "grep", "sed", "env")

func lookUp(names ...string) map[string]string {
	paths := map[string]string{}
	for _, name := range names {
		paths[name], _ = exec.LookPath(name)
	}
	return paths
}

// runScript runs a batch script among stand-ins, which print their name and
// arguments, each ended by a zero byte. The tests tagged "cluster" use the real ones.
func runScript(t *testing.T, script, env, mpi, modes, mpirun string, args ...string) (words []string, stderr string, status int) {
	t.Helper()
	standIn := func(question, answer string) string {
		return fmt.Sprintf(`if [ "$1" = %s ]; then printf '%s\n'; else printf '%%s\0' "${0##*/}" "$@"; exit 75; fi`, question, answer)
	}
	bin := inJob(t, env, map[string]string{
		"watershed": standIn("version", `watershed dev\nmpi: `+mpi),
		"srun":      standIn("--mpi=list", modes),
		"mpirun":    standIn("--version", mpirun),
		"scontrol":  standIn("--oneliner", `JobId=7 JobState='$STATE' Reason=None`),
	})
	for name, path := range tools {
		if err := os.Symlink(path, filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command(tools["bash"], append([]string{"-s", "--"}, args...)...)
	var errors strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = bin, strings.NewReader(script), &errors
	out, _ := cmd.Output()
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"), errors.String(), cmd.ProcessState.ExitCode()
}

func TestChoiceOfLauncher(t *testing.T) {
	const (
		openMPI, mpich = "Open MPI v4.1.4", "MPICH 4.0.2"
		orte, hydra    = "mpirun (Open MPI) 4.1.4", "HYDRA build details:"
		both, neither  = `MPI plugin types are...\n\tpmix\n\tpmi2`, `srun: none`
	)
	for _, c := range []struct{ env, mpi, modes, mpirun, want string }{
		{"", openMPI, both, orte, "srun --mpi=pmix --kill-on-bad-exit=1"},
		{"", mpich, both, orte, "srun --mpi=pmi2 --kill-on-bad-exit=1"},
		{"", openMPI, `srun: pmi2`, orte, "mpirun -np 24"},
		{"SLURM_TASKS_PER_NODE=12,11,1", openMPI, both, orte, "mpirun -np 24"},
		{"SLURM_JOB_NUM_NODES=5", openMPI, both, orte, "mpirun -np 24"},
		{"SLURM_CPUS_PER_TASK=4", mpich, neither, hydra, "mpirun -np 24 --bind-to none"},
		{"WATERSHED_LAUNCHER=mpirun", openMPI, both, orte, "mpirun"},
		{"", "none", both, orte, ""},
	} {
		words, stderr, status := runScript(t, template, "SLURM_JOB_ID=7 SLURM_NTASKS=24 "+c.env, c.mpi, c.modes, c.mpirun, "--quiet")
		if got, want := strings.Join(words, " "), strings.TrimSpace(c.want+" watershed run job.toml --quiet"); got != want || status != 75 {
			t.Errorf("%+v: ran %q with status %d\n%s", c, got, status, stderr)
		}
	}
	for env, want := range map[string]string{
		"SLURM_JOB_ID=7":                 "srun has no --mpi mode for MPICH 4.0.2",
		"SLURM_JOB_ID=7 WATERSHED=/none": "cannot find /none",
		"":                               "submit this script with sbatch",
	} {
		t.Run(want, func(t *testing.T) {
			if _, stderr, status := runScript(t, template, env, mpich, neither, orte); status != 2 || !strings.Contains(stderr, want) {
				t.Errorf("status %d: %s", status, stderr)
			}
		})
	}
}

func TestArgumentsStayText(t *testing.T) {
	args := []string{"", "a b", "it's", `"$HOME" $(echo x) ` + "`echo y`", "*", "~", "a\\", "{a,b}", "!!", "é;#", "\xff'\\n",
		"x\r\n#SBATCH --nodes=99\n", argumentsLine, programLine}
	for _, program := range []string{"/my bin/}it's $x", "/new\nline}", "/plain/watershed"} {
		dir := t.TempDir()
		program = dir + program
		if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(program, []byte("#!/bin/sh\necho mpi: MPICH\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		script, err := Script(ScriptOptions{Program: program, Job: "-my job.toml", Args: args})
		if err != nil || strings.Contains(script, "\r") || strings.Contains(script, "\n#SBATCH --nodes=99") {
			t.Fatalf("%v\n%s", err, script)
		}
		words, stderr, _ := runScript(t, script, "SLURM_JOB_ID=7", "", "pmi2", "", "--more")
		if want := slices.Concat([]string{program, "run", "./-my job.toml"}, args, []string{"--more"}); len(words) < 3 || !slices.Equal(words[3:], want) {
			t.Errorf("got  %q\nwant %q\n%s", words, want, stderr)
		}
	}
}

func TestScriptRefusesBadOptions(t *testing.T) {
	for want, o := range map[string]ScriptOptions{
		"needs a job file": {},
		"nodes must be":    {Job: "j", Nodes: -1},
		"tasks per node":   {Job: "j", TasksPerNode: 1 << 20},
		"CPUs per task":    {Job: "j", CPUsPerTask: -2},
		`time "soon"`:      {Job: "j", Time: "soon"},
		`time "0:00"`:      {Job: "j", Time: "0:00"},
		`time "5\n"`:       {Job: "j", Time: "5\n"},
		"give a unit":      {Job: "j", MemoryPerNode: 4000},
		"not both":         {Job: "j", MemoryPerNode: 1 << 30, MemoryPerTask: 1 << 30},
		`partition "a\nb"`: {Job: "j", Partition: "a\nb"},
		`account "a --x"`:  {Job: "j", Account: "a --x"},
		"zero byte":        {Job: "j", Args: []string{"\x00"}},
	} {
		if _, err := Script(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", o, err, want)
		}
	}
}

func TestOnlyAStoppedJobWithACheckpointIsRequeued(t *testing.T) {
	for _, c := range []struct{ env, args, want, says string }{
		{"", "--checkpoint saved", "scontrol requeue 7", "(1 of at most 20)"},
		{"SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=3", "--checkpoint=saved", "scontrol requeue 7_3", ""},
		{"", "--quiet", "--quiet", ""},
		{"SLURM_RESTART_COUNT=20", "--checkpoint saved", "saved", "the limit of 20"},
		{"STATE=CANCELLED", "--checkpoint saved", "saved", "Slurm is ending the job"},
	} {
		words, stderr, status := runScript(t, template, "SLURM_JOB_ID=7 STATE=RUNNING "+c.env, "MPICH", "pmi2", "", strings.Fields(c.args)...)
		if got := strings.Join(words, " "); !strings.HasSuffix(got, c.want) || !strings.Contains(stderr, c.says) || status != 75 {
			t.Errorf("%+v: ran %q with status %d\n%s", c, got, status, stderr)
		}
	}
}
