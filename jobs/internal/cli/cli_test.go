package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/watershed-hpc/watershed/jobs"
	"github.com/watershed-hpc/watershed/mpi"
)

const (
	repository = "../../.."
	patience   = 4 * time.Minute // for a cold build on a loaded machine
)

// launcherEnv lets mpirun start more ranks than cores, as any user, on loopback.
var launcherEnv = []string{
	"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
	"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
	"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo",
}

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"watershed": jobs.Main})
}

func runScripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Deadline:            time.Now().Add(patience),
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, launcherEnv...)
			env.Setenv("MPIRUN", mpirun())
			env.Setenv("HOME", env.WorkDir)
			return nil
		},
	})
}

func TestScripts(t *testing.T) { runScripts(t, "testdata") }

func TestUnderALauncher(t *testing.T) {
	if mpi.Version() == "" {
		t.Skip("built without MPI")
	}
	runScripts(t, "testdata/launcher")
}

func mpirun() string {
	if name := strings.TrimSpace(os.Getenv("MPIRUN")); name != "" {
		return name
	}
	return "mpirun"
}

// exits is the script command "exits STATUS PROGRAM ARGS...".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
