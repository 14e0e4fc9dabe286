//go:build cgo

package mpi

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	gompi "github.com/sbromberger/gompi"
)

// A measure is one rank's part of a benchmark. Rank 0's figure counts.
type measure func(size int) float64

var measures = map[string]measure{
	"bare": bareLoop, "stream": stream, "rounds": rounds, "busy rounds": busyRounds,
	"idle": idleRanks, "broadcast": broadcast,
	"bare start": func(int) float64 { return timed(func() { gompi.Start(false); gompi.Stop() }) },
	"start":      func(int) float64 { return timed(func() { ok(must(Start()).Close()) }) },
}

func TestMain(m *testing.M) {
	part, found := measures[os.Getenv(partVariable)]
	if !found {
		os.Exit(m.Run())
	}
	figure := part(must(strconv.Atoi(os.Args[1])))
	if launch, _ := Launched(); launch.Rank == 0 {
		fmt.Println("figure", figure)
	}
}

func report(b *testing.B, name string, ranks, size int, unit string) {
	b.Run(fmt.Sprintf("%s/ranks=%d/size=%d", name, ranks, size), func(b *testing.B) {
		var sum float64
		for b.Loop() {
			out, status := launch(b, ranks, []string{partVariable + "=" + name}, strconv.Itoa(size))
			_, after, _ := strings.Cut(out, "figure ")
			var figure float64
			if _, err := fmt.Sscan(after, &figure); err != nil || status != 0 {
				b.Fatal(out)
			}
			sum += figure
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(sum/float64(b.N), unit)
	})
}

func BenchmarkStream(b *testing.B) {
	for _, size := range []int{4 << 10, 64 << 10, 256 << 10} {
		report(b, "bare", 2, size, "GB/s")
		report(b, "stream", 2, size, "GB/s")
	}
}

func BenchmarkCollectives(b *testing.B) {
	report(b, "rounds", 2, 5000, "µs/round")
	report(b, "rounds", 24, 200, "µs/round")
	report(b, "busy rounds", 2, 1000, "µs/round")
	report(b, "broadcast", 4, 100<<20, "s")
}

func BenchmarkIdle(b *testing.B) { report(b, "idle", 24, 4, "%core/rank") }

func BenchmarkStart(b *testing.B) {
	for _, ranks := range []int{2, 24} {
		report(b, "bare start", ranks, 0, "s")
		report(b, "start", ranks, 0, "s")
	}
}

func timed(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// inWorld times work, from when all ranks are there until all have done it.
func inWorld(work func(*World)) float64 {
	w := must(Start())
	defer func() { ok(w.Close()) }()
	must(w.AllGather(nil))
	return timed(func() { work(w); must(w.AllGather(nil)) })
}

const frames = 20_000

func bareLoop(size int) float64 {
	gompi.Start(false)
	defer gompi.Stop()
	world, buf := gompi.NewCommunicator(nil), noise(0, size)
	world.Barrier()
	return float64(frames*size) / 1e9 / timed(func() {
		for range frames {
			if world.Rank() == 0 {
				world.SendBytes(buf, 1, 0)
			} else {
				world.RecvPreallocBytes(buf, 0, 0)
			}
		}
		world.Barrier()
	})
}

// A window is a pool of a few frames, which bounds a sender as credit would.
type window chan []byte

func (w window) Get(int) []byte   { return <-w }
func (w window) Put(frame []byte) { w <- frame }

// A stack is a pool for one goroutine.
type stack struct{ free [][]byte }

func (s *stack) Put(frame []byte) { s.free = append(s.free, frame) }

func (s *stack) Get(n int) (frame []byte) {
	if len(s.free) == 0 {
		return make([]byte, n)
	}
	frame, s.free = s.free[len(s.free)-1], s.free[:len(s.free)-1]
	return frame
}

func stream(size int) float64 {
	return float64(frames*size) / 1e9 / inWorld(func(w *World) {
		if w.Rank() == 0 {
			pool := make(window, 8)
			for range cap(pool) {
				pool <- noise(0, size)
			}
			sender := must(open(context.Background(), peersOf(w, pool), deliverTo(nil)))
			for range frames {
				ok(sender.Send(1, pool.Get(size)))
			}
			return
		}
		pool, left, done := &stack{}, frames, make(chan struct{})
		must(open(context.Background(), peersOf(w, pool), deliverTo(func(_ int, frame []byte) {
			pool.Put(frame)
			if left--; left == 0 {
				close(done)
			}
		})))
		<-done
	})
}

func round(w *World) {
	must(w.Reduce(make([]int64, 32)))
	ok(w.Broadcast(make([]byte, 64)))
}

func rounds(n int) float64 {
	return 1e6 / float64(n) * inWorld(func(w *World) {
		for range n {
			round(w)
		}
	})
}

// busyRounds shares each rank's core with a goroutine that never rests.
func busyRounds(n int) float64 {
	go func() {
		for buf := make([]byte, 1<<16); ; {
			clear(buf)
		}
	}()
	return rounds(n)
}

func broadcast(size int) float64 {
	buf := noise(0, size)
	return inWorld(func(w *World) { ok(w.Broadcast(buf)) })
}

func cpuTime() int64 {
	var usage syscall.Rusage
	ok(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// idleRanks runs a round a second, with the broadcast pending in between.
func idleRanks(seconds int) (percent float64) {
	inWorld(func(w *World) {
		must(open(context.Background(), peersOf(w, heap{}), deliverTo(nil)))
		round(w)
		before := cpuTime()
		elapsed := timed(func() {
			for range seconds {
				if must(w.Reduce(make([]int64, 32))) != nil {
					time.Sleep(time.Second)
				}
				ok(w.Broadcast(make([]byte, 64)))
			}
		})
		if sum := must(w.Reduce([]int64{cpuTime() - before})); sum != nil {
			percent = float64(sum[0]) / 1e7 / elapsed / float64(w.Size())
		}
	})
	return percent
}
