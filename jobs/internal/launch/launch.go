// Package launch is a process's place among the ranks: how it was started, what
// its host grants it, who else takes part, and its transports to them.
package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/watershed-hpc/watershed/jobs/internal/control"
	"github.com/watershed-hpc/watershed/mpi"
	"github.com/watershed-hpc/watershed/streams"
)

// Options are the flags that shape a rank. Zero values stand for the defaults.
type Options struct {
	Threads           int
	Memory, MaxRecord streams.Size
	PeerTimeout       time.Duration
	Scratch           string
}

func (o Options) peerTimeout() time.Duration { return cmp.Or(o.PeerTimeout, 2*time.Minute) }

// Do enters whatever world this process was started in, and does work in it.
// If speak is set, rank 0 prints the error before any rank can exit, since
// launchers kill the rest when one does.
func Do(o Options, speak bool, work func(*Rank) error) error {
	started := time.Now()
	at, launched := mpi.Launched()
	refuse := func(err error) error {
		if speak && at.Rank == 0 {
			fmt.Fprintln(os.Stderr, err)
		}
		return WithStatus(StatusRefused, err)
	}
	me, err := Introduce(o, launched)
	if err != nil {
		return refuse(err)
	}
	if launched || o.Threads > 0 {
		// A rank bound to one core would get one thread, and one that is not bound
		// as many as the host has cores. The extra two move frames and votes.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(me.Slots + 2))
	}
	world := control.NewWorlds(1)[0]
	if launched && at.Size != 1 {
		if world, err = startMPI(at.Rank, o.peerTimeout()); err != nil {
			if speak && at.Rank != 0 && errors.Is(err, errNoStart) { // rank 0 has had its time to say so
				fmt.Fprintln(os.Stderr, err)
			}
			return refuse(err)
		}
	}
	r := &Rank{World: world, Me: me, Stdout: os.Stdout, Stderr: os.Stderr, Started: started, OwnsProcess: true}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	err = work(r)
	if speak && err != nil && r.IsMaster() {
		fmt.Fprintln(os.Stderr, err)
	}
	if closeErr := r.Close(); closeErr != nil && err == nil && r.IsMaster() {
		fmt.Fprintln(os.Stderr, "warning:", closeErr) // the output is already in place
	}
	return err
}

// PostponeFirstCollection lets the heap reach 12 MB in place of 4, which is about what a
// rank takes to start. A short job then needs no collection at all.
func PostponeFirstCollection() {
	const usual, raised = 100, 300
	change := func(from, to int) bool {
		old := debug.SetGCPercent(to)
		if old != from { // it is the user's choice
			debug.SetGCPercent(old)
		}
		return old == from
	}
	if change(usual, raised) {
		runtime.AddCleanup(new([64]byte), func(from int) { change(from, usual) }, raised)
	}
}

// Alone makes a rank that is a world to itself.
func Alone(o Options) (*Rank, error) {
	me, err := Introduce(o, false)
	return &Rank{World: control.NewWorlds(1)[0], Me: me, Stdout: os.Stdout, Stderr: os.Stderr}, err
}

var errNoStart = errors.New("MPI did not start")

// startMPI gives up in the end, since MPI waits for ever for a rank that never
// comes or cannot be reached. It counts ticks, so that a suspension costs one.
func startMPI(rank int, peerTimeout time.Duration) (control.World, error) {
	var world *mpi.World
	started := make(chan error, 1)
	go func() {
		var err error
		world, err = mpi.Start()
		started <- err
	}()
	limit := 10*time.Second + 2*peerTimeout
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for ticks := int(limit.Seconds()) + 5*min(rank, 1); ticks > 0; ticks-- {
		select {
		case err := <-started:
			return world, err
		case <-ticker.C:
		}
	}
	return nil, fmt.Errorf("%w within %s: some rank was not started, or the hosts cannot reach each other on the network that MPI chose "+
		"(for Open MPI, name one in OMPI_MCA_btl_tcp_if_include; if the launch is only slow, raise --peer-timeout)", errNoStart, limit)
}
