//go:build cgo

package mpi

/*
// Debian's Open MPI, as in gompi. CGO_CFLAGS and CGO_LDFLAGS come first and name any other.
#cgo amd64 CFLAGS: -I/usr/lib/x86_64-linux-gnu/openmpi/include
#cgo arm64 CFLAGS: -I/usr/lib/aarch64-linux-gnu/openmpi/include
#cgo LDFLAGS: -ldl
#cgo nocallback ws_ring
#cgo nocallback ws_yield
#include <stdlib.h>
#include "progress.h"
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	gompi "github.com/sbromberger/gompi"
)

// The pump's limits must fit the table of requests, or this does not compile.
const _ = uint(C.WS_MAX_REQUESTS - maxRequests)

// linkedVersion is asked once, before MPI starts: later only the pump may call it.
var linkedVersion = sync.OnceValue(func() string {
	text := (*C.char)(C.calloc(C.MPI_MAX_LIBRARY_VERSION_STRING+1, 1))
	defer C.free(unsafe.Pointer(text))
	var length C.int
	C.MPI_Get_library_version(text, &length)
	return shortVersion(C.GoString(text))
})

func libcAlloc(n int) []byte {
	block := C.ws_alloc(C.size_t(n))
	if block == nil {
		return nil
	}
	return unsafe.Slice((*byte)(block), n)
}

func libcFree(block []byte) { C.ws_free(address(block), C.size_t(cap(block))) }

// linked is the MPI library that the program was built with.
type linked struct {
	raw    *C.ws_events
	events events
}

func initialize() (library, error) {
	version := linkedVersion()
	if err := start(version); err != nil {
		return nil, err
	}
	if err := checkWorld(version, gompi.WorldSize()); err != nil {
		gompi.Stop()
		return nil, err
	}
	return &linked{raw: new(C.ws_events)}, check("MPI_Comm_dup", C.ws_open())
}

func start(version string) error {
	C.ws_save_signals()
	defer C.ws_restore_signals()
	if isOpenMPI(version) {
		if slurmStep.present() && !openMPIRun.present() && !pmix.present() && C.ws_speaks_slurm_pmi() == 0 {
			return mismatch(version, "the processes cannot find each other")
		}
		defer skipFabricProbes()()
	}
	defer keepAllCores(version)()
	var funneled C.int
	if err := check("MPI_Init_thread", C.ws_init(&funneled)); err != nil {
		return err
	}
	if funneled == 0 {
		gompi.Stop()
		return fmt.Errorf("%s does not grant MPI_THREAD_FUNNELED, which a process with threads needs: "+
			"use an MPI that was built with thread support, and for MVAPICH2 set MV2_ENABLE_AFFINITY=0", version)
	}
	return nil
}

func check(call string, code C.int) error {
	if code == C.MPI_SUCCESS {
		return nil
	}
	text := (*C.char)(C.calloc(C.MPI_MAX_ERROR_STRING+1, 1))
	defer C.free(unsafe.Pointer(text))
	var length C.int
	C.MPI_Error_string(code, text, &length)
	return fmt.Errorf("%s: %s", call, C.GoString(text))
}

func address(s []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }

func (*linked) place() (rank, size int) { return gompi.WorldRank(), gompi.WorldSize() }

func (*linked) send(id int, on laneID, buf []byte, to, tag int) error {
	return check("MPI_Isend", C.ws_send(C.int(id), C.int(on), address(buf), C.int(len(buf)), C.int(to), C.int(tag)))
}

func (*linked) receive(id int, on laneID, buf []byte) error {
	return check("MPI_Imrecv", C.ws_receive(C.int(id), C.int(on), address(buf), C.int(len(buf))))
}

func (*linked) reduce(id int, in, out []byte) error {
	return check("MPI_Ireduce", C.ws_reduce(C.int(id), address(in), address(out), C.int(len(in)/8)))
}

func (*linked) broadcast(id int, buf []byte) error {
	return check("MPI_Ibcast", C.ws_broadcast(C.int(id), address(buf), C.int(len(buf))))
}

var patiences = [...]C.int{peek: C.WS_PEEK, inTransit: C.WS_IN_TRANSIT, idle: C.WS_IDLE}

func (l *linked) wait(listen [lanes]bool, how patience) (*events, error) {
	code := C.ws_wait(bit(listen[control])<<control|bit(listen[data])<<data, patiences[how], l.raw)
	e := &l.events
	for i, a := range l.raw.arrivals {
		e.arrivals[i] = arrival{found: a.found != 0, from: int(a.from), tag: int(a.tag), length: int(a.length)}
	}
	e.done = e.done[:0]
	for _, id := range l.raw.done[:l.raw.ndone] {
		e.done = append(e.done, int(id))
	}
	return e, check("MPI could not complete a transfer", code)
}

func bit(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

func (*linked) wake() { C.ws_ring() }

func (*linked) yield() { C.ws_yield() }

func (*linked) abort(status int) { gompi.NewCommunicator(nil).Abort(status) }

func (*linked) finalize() {
	C.ws_close()
	hastenGoodbye()
	gompi.Stop()
	C.ws_restore_signals()
}
