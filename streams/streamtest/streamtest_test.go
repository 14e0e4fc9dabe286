package streamtest_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/streamtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemory(t *testing.T) { streamtest.Transport(t, streamtest.Memory()) }

func TestMemoryRefusesMisuse(t *testing.T) {
	ends, err := streamtest.Connect(t, streamtest.Memory(), []string{"a", "b"}, func(p *streams.Peers) { p.MaxFrame = 4 })
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ rank, size int }{{0, 1}, {2, 1}, {-1, 1}, {1, 0}, {1, 5}} {
		if ends[0].Send(c.rank, make([]byte, c.size)) == nil {
			t.Errorf("rank 0 sent %d bytes to rank %d", c.size, c.rank)
		}
	}
}

// findings collects what the suite reports, in place of failing.
type findings struct {
	testing.TB
	mu   sync.Mutex
	text string
}

func (f *findings) Errorf(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.text += fmt.Sprintf(format+"\n", args...)
}

// faulty is a working transport whose Send and Close can be replaced.
type faulty struct {
	streams.Sender
	pool  streams.Buffers
	to    streams.Deliverer
	send  func(f *faulty, rank int, frame []byte) error
	close func(f *faulty)
}

func (f *faulty) Send(rank int, frame []byte) error {
	if f.send == nil || len(frame) != 299 { // a size that only one step sends
		return f.Sender.Send(rank, frame)
	}
	return f.send(f, rank, frame)
}

func (f *faulty) Close() error {
	if f.close != nil {
		f.close(f)
	}
	return f.Sender.Close()
}

func TestSuiteFindsFaults(t *testing.T) {
	for want, fault := range map[string]faulty{
		"damaged or out of order": {send: func(f *faulty, rank int, frame []byte) error {
			frame[200]++
			return f.Sender.Send(rank, frame)
		}},
		"put back twice": {send: func(f *faulty, rank int, frame []byte) error {
			defer f.pool.Put(frame)
			return f.Sender.Send(rank, frame)
		}},
		"written to after": {send: func(f *faulty, rank int, frame []byte) error {
			defer clear(frame)
			return f.Sender.Send(rank, frame)
		}},
		"false alarm": {close: func(f *faulty) { f.to.Fail(fmt.Errorf("false alarm")) }},
	} {
		t.Run(want, func(t *testing.T) {
			memory, found := streamtest.Memory(), &findings{TB: t}
			broken := streams.Transport{Open: func(ctx context.Context, p streams.Peers, to streams.Deliverer) (_ streams.Sender, err error) {
				f := fault
				f.pool, f.to = p.Buffers, to
				f.Sender, err = memory.Open(ctx, p, to)
				return &f, err
			}}
			// Connect lends its goroutines and their AllGather.
			_, _ = streamtest.Connect(t, streamtest.Memory(), []string{"a", "a"}, func(p *streams.Peers) {
				streamtest.Rank(found, broken, *p)
			})
			if !strings.Contains(found.text, want) {
				t.Errorf("the suite found:\n%s", found.text)
			}
		})
	}
}

// A transport's own test is one call. Memory stands in for it here.
func ExampleTransport() {
	_ = func(t *testing.T) { streamtest.Transport(t, streamtest.Memory()) }
}

func ExampleMemory() {
	alone := streams.Peers{Hosts: []string{"n1"}, AllGather: func(mine []byte) ([][]byte, error) { return [][]byte{mine}, nil }}
	sender, err := streamtest.Memory().Open(context.Background(), alone, nil)
	if err == nil {
		err = sender.Close()
	}
	fmt.Println(err)
	// Output: <nil>
}
