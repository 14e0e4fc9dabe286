//go:build cgo

package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/streams"
)

const partVariable = "WATERSHED_TEST_PART"

// launch runs this test binary on n ranks. MPIRUN names the launcher of an MPI
// that is not the default.
func launch(t testing.TB, n int, env []string, args ...string) (output string, status int) {
	t.Helper()
	mpirun, err := exec.LookPath(cmp.Or(os.Getenv("MPIRUN"), "mpirun"))
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, mpirun, append([]string{"-np", strconv.Itoa(n), os.Args[0]}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	cmd.Env = append(os.Environ(), partVariable+"=rank", "GOMAXPROCS=3", "GORACE=atexit_sleep_ms=0",
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_odls_base_sigkill_timeout=0",
		"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
		"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo", "UCX_TLS=self,sm",
		"TMPDIR="+t.TempDir()) // launchers that start together race to create a shared folder
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	var exit *exec.ExitError
	if ctx.Err() != nil || err != nil && !errors.As(err, &exit) {
		t.Fatalf("mpirun: %v\n%s", errors.Join(ctx.Err(), err), out)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func isRank() bool { return os.Getenv(partVariable) != "" }

// relaunch runs the calling test again on n ranks.
func relaunch(t *testing.T, n int, env ...string) (output string, status int) {
	t.Helper()
	return launch(t, n, env, "-test.run=^"+t.Name()+"$")
}

// onRanks runs part on every rank of a world of each size.
func onRanks(t *testing.T, sizes []int, part func(*testing.T, *World), env ...string) {
	t.Helper()
	if isRank() {
		w := must(Start())
		part(t, w)
		if t.Failed() {
			return // without Close, for which the other ranks may never come
		}
		ok(w.Close())
		fmt.Printf("rank %d of %d passed\n", w.Rank(), w.Size())
		return
	}
	for _, n := range sizes {
		out, status := relaunch(t, n, env...)
		for rank := range n {
			wantIn(t, out, fmt.Sprintf("rank %d of %d passed", rank, n))
		}
		if status != 0 {
			t.Fatalf("status %d on %d ranks:\n%s", status, n, out)
		}
	}
}

// ok ends a rank at once, and with it the others.
func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func peersOf(w *World, buffers streams.Buffers) streams.Peers {
	return streams.Peers{Rank: w.Rank(), Hosts: make([]string, w.Size()), AllGather: w.AllGather, Buffers: buffers}
}

type heap struct{}

func (heap) Get(n int) []byte { return make([]byte, n) }
func (heap) Put([]byte)       {}

type deliverTo func(from int, frame []byte)

func (d deliverTo) Deliver(from int, frame []byte) { d(from, frame) }
func (deliverTo) Fail(err error)                   { panic(err) }
