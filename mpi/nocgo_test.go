//go:build !cgo

package mpi

import "testing"

func TestStartWithoutMPI(t *testing.T) {
	setLauncher(t, "PMI_RANK=0 PMI_SIZE=2")
	startCalled.Store(false)
	_, err := Start()
	wantError(t, err, "one process only", "make build")
	if v := Version(); v != "" {
		t.Errorf("Version() = %q", v)
	}
}
