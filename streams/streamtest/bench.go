package streamtest

import (
	"context"
	"sync"
	"testing"
	"unsafe"

	"github.com/watershed-hpc/watershed/streams"
)

// Benchmark measures one stream between two ranks of this process, with frames
// of several sizes, and the time that a small frame takes there and back.
func Benchmark(b *testing.B, transport streams.Transport) {
	for _, size := range []int{16, 4 << 10, 64 << 10, 256 << 10, 1 << 20} {
		b.Run(streams.Size(size).String(), func(b *testing.B) {
			done, left := make(chan struct{}), b.N
			pool := newRecycler(size)
			senders := pair(b, transport, pool, func(_ int, frame []byte) {
				pool.Put(frame)
				if left--; left == 0 {
					close(done)
				}
			})
			b.SetBytes(int64(size))
			for range b.N {
				if err := senders[0].Send(1, pool.Get(size)); err != nil {
					b.Fatal(err)
				}
			}
			<-done
			b.StopTimer()
		})
	}
	b.Run("round trip", func(b *testing.B) {
		arrived := make(chan []byte, 1)
		pool := newRecycler(16)
		senders := pair(b, transport, pool, func(_ int, frame []byte) { arrived <- frame })
		frame := pool.Get(16)
		for i := range 2 * b.N {
			if err := senders[i%2].Send(1-i%2, frame); err != nil {
				b.Fatal(err)
			}
			frame = <-arrived
		}
		b.StopTimer()
	})
}

func pair(b *testing.B, transport streams.Transport, pool streams.Buffers, deliver func(int, []byte)) (senders [2]streams.Sender) {
	err := together(oneHost(2), func(peers streams.Peers) error {
		peers.MaxFrame, peers.Buffers = maxFrame, pool
		sender, err := transport.Open(context.Background(), peers, direct(deliver))
		if err == nil {
			senders[peers.Rank] = sender
			b.Cleanup(func() { _ = sender.Close() })
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	b.ResetTimer()
	return senders
}

type direct func(from int, frame []byte)

func (d direct) Deliver(from int, frame []byte) { d(from, frame) }
func (direct) Fail(err error)                   { panic(err) } // or the benchmark would wait for ever

// A recycler is a pool of frames of one size.
type recycler struct {
	size int
	pool sync.Pool // of *byte, which needs no allocation, as a slice would
}

func newRecycler(size int) *recycler {
	return &recycler{size: size, pool: sync.Pool{New: func() any {
		frame := make([]byte, size)
		spoil(frame) // untouched pages would all be the one zero page
		return &frame[0]
	}}}
}

func (r *recycler) Get(n int) []byte {
	if n > r.size {
		return make([]byte, n)
	}
	return unsafe.Slice(r.pool.Get().(*byte), r.size)[:n]
}

func (r *recycler) Put(frame []byte) {
	if cap(frame) == r.size {
		r.pool.Put(unsafe.SliceData(frame))
	}
}
