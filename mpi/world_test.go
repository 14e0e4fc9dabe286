//go:build cgo

package mpi

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/streamtest"
)

func noise(seed, length int) []byte {
	buf := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(buf)
	return buf
}

func TestCollectives(t *testing.T) {
	onRanks(t, []int{1, 2, 7}, func(t *testing.T, w *World) {
		if launch, ok := Launched(); !ok || launch != (Launch{w.Rank(), w.Size()}) {
			t.Errorf("Launched() = %v, %v on rank %d of %d", launch, ok, w.Rank(), w.Size())
		}
		checkReduce(t, w)
		checkBroadcast(t, w)
		checkAllGather(t, w)
	})
}

func checkReduce(t *testing.T, w *World) {
	n := int64(w.Size())
	for _, length := range []int{0, 1, 50, 20_000} {
		var mine, want []int64
		for i := range int64(length) {
			mine = append(mine, int64(w.Rank())<<40-i)
			if w.Rank() == 0 {
				want = append(want, n*(n-1)/2<<40-n*i)
			}
		}
		if got := must(w.Reduce(mine)); !slices.Equal(got, want) || (got == nil) != (w.Rank() > 0) {
			t.Errorf("rank %d: wrong sum of %d numbers", w.Rank(), length)
		}
	}
}

func checkBroadcast(t *testing.T, w *World) {
	for _, length := range []int{0, 1, 7, broadcastPiece, 3*broadcastPiece + 1} {
		buf := noise(w.Rank(), length+9)
		ok(w.Broadcast(buf[:length]))
		if want := append(noise(0, length), noise(w.Rank(), length+9)[length:]...); !bytes.Equal(buf, want) {
			t.Errorf("rank %d: a broadcast of %d bytes arrived wrong or ran over", w.Rank(), length)
		}
	}
}

func checkAllGather(t *testing.T, w *World) {
	for _, unit := range []int{0, 1, 200_000} {
		share := func(rank int) []byte { return noise(rank, (rank+1)%3*unit) }
		all := must(w.AllGather(share(w.Rank())))
		for rank := range w.Size() {
			if !bytes.Equal(all[rank], share(rank)) {
				t.Errorf("rank %d: wrong bytes from rank %d", w.Rank(), rank)
			}
		}
	}
}

// More messages than a lane holds, short ones behind long ones, to all ranks and to oneself.
func TestMessagesKeepTheirOrder(t *testing.T) {
	onRanks(t, []int{3}, func(t *testing.T, w *World) {
		lengths := append([]int{3 << 20, 0, 1}, slices.Repeat([]int{20_000, 5}, laneDepth)...)
		for i, length := range lengths {
			msg := noise(i, length)
			for to := range w.Size() {
				ok(w.Send(to, msg))
			}
			clear(msg)
		}
		seen := make([]int, w.Size())
		for range len(lengths) * w.Size() {
			from, msg, err := w.Receive()
			ok(err)
			if i := seen[from]; !bytes.Equal(msg, noise(i, lengths[i])) {
				t.Fatalf("rank %d: message %d from rank %d is wrong", w.Rank(), i, from)
			}
			seen[from]++
		}
		wantError(t, w.Send(3, nil), "cannot send to rank 3")
	})
}

func TestPendingCollectiveHoldsUpNoMessage(t *testing.T) {
	onRanks(t, []int{2}, func(t *testing.T, w *World) {
		verdict := []byte("no")
		if w.Rank() == 0 {
			time.Sleep(50 * time.Millisecond)
			ok(w.Send(1, []byte("go")))
			_, verdict, _ = w.Receive()
		} else {
			go func() {
				_, msg, _ := w.Receive()
				runtime.GC()
				ok(w.Send(0, msg))
			}()
		}
		if ok(w.Broadcast(verdict)); string(verdict) != "go" {
			t.Errorf("got %q", verdict)
		}
	})
}

func TestCloseDrainsWhatNobodyWants(t *testing.T) {
	onRanks(t, []int{3}, func(t *testing.T, w *World) {
		sender := must(open(t.Context(), peersOf(w, heap{}), deliverTo(func(int, []byte) {})))
		for range 2 * laneDepth {
			ok(sender.Send((w.Rank()+1)%3, make([]byte, 20_000)))
			ok(w.Send(0, make([]byte, 20_000)))
		}
		ok(sender.Close())
		ended := make(chan error)
		go func() {
			for {
				if _, _, err := w.Receive(); err != nil {
					ended <- err
					return
				}
			}
		}()
		ok(w.Close())
		_, reduceErr := w.Reduce([]int64{1})
		for _, err := range []error{<-ended, w.Send(0, nil), w.Broadcast(nil), reduceErr} {
			wantError(t, err, "MPI has been closed")
		}
		if n := w.pump.lanes[data].sending + w.pump.lanes[control].sending; n > 0 {
			t.Errorf("MPI was finalised with %d sends under way", n)
		}
		_, err := Start()
		wantError(t, err, "only once")
	})
}

func TestAbortDuringCollective(t *testing.T) {
	if isRank() {
		w := must(Start())
		if w.Rank() == 1 {
			time.AfterFunc(50*time.Millisecond, func() { w.Abort(7) })
			ok(w.Broadcast(make([]byte, 1)))
		}
		time.Sleep(time.Hour)
	}
	if out, status := relaunch(t, 3); status != 7 {
		t.Errorf("status %d, want 7:\n%s", status, out)
	}
}

func TestSignalsStayWithGo(t *testing.T) {
	onRanks(t, []int{2}, func(t *testing.T, _ *World) {
		got := make(chan os.Signal, 1)
		signal.Notify(got, syscall.SIGUSR1, syscall.SIGHUP)
		for _, s := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGHUP} {
			ok(syscall.Kill(os.Getpid(), s))
			<-got
		}
		defer func() { wantIn(t, fmt.Sprint(recover()), "nil pointer dereference") }()
		t.Log(*nowhere)
	}, "OMPI_MCA_mtl=^none") // any wish of the user's brings in the network libraries, with their handlers
}

var nowhere *int

func TestSeparateWorldsAreRefused(t *testing.T) {
	if isRank() {
		t.Setenv(openMPIRun.rank, "0")
		t.Setenv(openMPIRun.size, "4")
		_, err := Start()
		fmt.Println(err)
		return
	}
	out, _ := relaunch(t, 1)
	wantIn(t, out, "linked with "+Version(), "each process would run the whole job", "srun --mpi=pmi")
}

func TestTransportConforms(t *testing.T) {
	onRanks(t, []int{1, 2, 3, 7}, conforms)
}

// Between hosts the library has no shared memory, and moves long messages in pieces.
func TestTransportConformsOverSockets(t *testing.T) {
	onRanks(t, []int{3}, conforms, "OMPI_MCA_btl=self,tcp")
}

func conforms(t *testing.T, w *World) {
	transport, _ := must(streams.Transports.Lookup("mpi")).Build(nil)
	streamtest.Rank(t, transport, peersOf(w, nil))
}

func TestReopenedTransportGetsNoOldFrames(t *testing.T) {
	onRanks(t, []int{2}, func(t *testing.T, w *World) {
		old := must(open(t.Context(), peersOf(w, heap{}), deliverTo(func(int, []byte) {})))
		for range 4 * laneDepth {
			ok(old.Send(1-w.Rank(), make([]byte, 20_000)))
		}
		ok(old.Close())
		wantError(t, old.Send(1-w.Rank(), []byte{1}), "closed")
		arrived := make(chan []byte, 4*laneDepth+1)
		fresh := must(open(t.Context(), peersOf(w, heap{}), deliverTo(func(_ int, frame []byte) { arrived <- frame })))
		ok(fresh.Send(1-w.Rank(), []byte("fresh")))
		if frame := <-arrived; string(frame) != "fresh" {
			t.Errorf("got an old frame of %d bytes", len(frame))
		}
	})
}

func TestOpenNeedsStart(t *testing.T) {
	_, err := open(t.Context(), streams.Peers{}, nil)
	wantError(t, err, "was not started")
}

func TestVersionIsOneLine(t *testing.T) {
	if v := Version(); !strings.Contains(v, "MPI") || strings.ContainsAny(v, "\n\t") {
		t.Errorf("Version() = %q", v)
	}
}

func TestUsersChoiceOfNetworkStands(t *testing.T) {
	setLauncher(t, "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=2 OMPI_MCA_pml=ucx")
	defer skipFabricProbes()()
	if got := os.Getenv("OMPI_MCA_pml"); got != "ucx" {
		t.Errorf("OMPI_MCA_pml became %q", got)
	}
}
