package tcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/streamtest"
)

const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func registered(t testing.TB) streams.Transport {
	entry, err := streams.Transports.Lookup("tcp")
	if err != nil {
		t.Fatal(err)
	}
	transport, _ := entry.Build(nil)
	return transport
}

func TestConformance(t *testing.T) { streamtest.Transport(t, registered(t)) }

// job opens ranks 0 and 1, on hosts n1 and n2 that are joined by loopback.
func job(t *testing.T, l limits, adjust ...func(*streams.Peers)) (a, b *streamtest.End) {
	t.Helper()
	ends, err := streamtest.Connect(t, transportWith(l), []string{"n1", "n2"}, func(p *streams.Peers) {
		p.Interface = "lo"
		for _, f := range adjust {
			f(p)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return ends[0], ends[1]
}

func inner(e *streamtest.End) *endpoint { return e.Sender.(*endpoint) }

func address(e *streamtest.End) netip.AddrPort {
	return inner(e).links[inner(e).peers.Rank].addresses[0]
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func wantDelivery(t *testing.T, from, to *streamtest.End) {
	t.Helper()
	if err := from.Send(inner(to).peers.Rank, []byte("hello")); err != nil {
		t.Fatal(err)
	}
	if _, frame, err := to.Receive(); string(frame) != "hello" {
		t.Fatalf("got %q, %v", frame, err)
	}
	if err := errors.Join(from.Err(), to.Err()); err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func dialRaw(t *testing.T, to *streamtest.End) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address(to).String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return conn
}

// asRank0 connects to rank 1 as its peer would, and writes the given bytes.
func asRank0(t *testing.T, to *streamtest.End, wire []byte) net.Conn {
	t.Helper()
	conn := dialRaw(t, to)
	if err := introduce(conn, inner(to).token, 0, 1); err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Write(wire); err != nil {
		t.Fatal(err)
	}
	return conn
}

func wantDropped(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection was kept")
	}
}

// server runs handle on each connection to a new loopback port.
func server(t testing.TB, handle func(net.Conn)) netip.AddrPort {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return netip.MustParseAddrPort(l.Addr().String())
}

func silent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// fakeRank1 makes rank 0 find a peer that shakes hands and then runs handle.
func fakeRank1(t *testing.T, a *streamtest.End, handle func(net.Conn)) {
	inner(a).links[1].addresses = []netip.AddrPort{server(t, func(conn net.Conn) {
		if _, err := identify(conn, inner(a).token, 1, 2); err == nil {
			_, _ = conn.Write([]byte{welcome})
			handle(conn)
		}
	})}
}

func piece(missing uint64, data string) []byte { return append(le.AppendUint64(nil, missing), data...) }

func TestConnectionsOpenOnFirstUse(t *testing.T) {
	a, b := job(t, defaults)
	if inner(a).links[1].conn != nil {
		t.Error("connected before the first frame")
	}
	wantDelivery(t, a, b)
	if inner(a).links[1].conn == nil || inner(b).links[0].conn != nil {
		t.Error("want a connection from rank 0 only")
	}
}

func TestSendRefusesMisuse(t *testing.T) {
	a, _ := job(t, defaults)
	for _, rank := range []int{-1, 0, 2} {
		wantError(t, a.Send(rank, []byte{1}), "is not a peer of rank 0")
	}
	wantError(t, a.Send(1, nil), "a frame has 0 bytes")
	wantError(t, a.Send(1, make([]byte, 5<<20+1)), "a frame has 5242881 bytes")
	_ = a.Close()
	wantError(t, a.Send(1, []byte{1}), "closed")
}

func TestSenderVanishes(t *testing.T) {
	for name, wire := range map[string][]byte{
		"between frames":  piece(2, "ok"),
		"within a header": append(piece(2, "ok"), 9),
		"within a frame":  append(piece(2, "ok"), piece(9, "cut")...),
	} {
		t.Run(name, func(t *testing.T) {
			_, b := job(t, defaults)
			_ = asRank0(t, b, wire).Close()
			if _, frame, err := b.Receive(); string(frame) != "ok" {
				t.Fatalf("got %q, %v", frame, err)
			}
			_, _, err := b.Receive()
			wantError(t, err, "tcp: rank 0 on n1 has vanished: rank 1 on n2 lost its connection")
		})
	}
}

func TestDelivererVanishes(t *testing.T) {
	a, _ := job(t, defaults)
	fakeRank1(t, a, func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1)) })
	_ = a.Send(1, []byte("hello"))
	_, _, err := a.Receive()
	wantError(t, err, "tcp: rank 1 on n2 has vanished")
	eventually(t, "Send fails", func() bool { return a.Send(1, []byte("more")) != nil })
}

func TestGoodbyeSurvivesAReset(t *testing.T) {
	for range 20 {
		a, _ := job(t, defaults)
		fakeRank1(t, a, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1))
			_, _ = conn.Write([]byte{goodbye})
		})
		eventually(t, "the goodbye is seen", func() bool {
			if err := errors.Join(a.Send(1, make([]byte, 1<<20)), a.Err()); err != nil {
				t.Fatal(err)
			}
			return inner(a).links[1].gone.Load()
		})
	}
}

func TestEndFrameWithinAFrame(t *testing.T) {
	_, b := job(t, defaults)
	wantDropped(t, asRank0(t, b, append(piece(pieceLen+1, strings.Repeat("x", pieceLen)), piece(0, "")...)))
	if err := errors.Join(b.Err(), b.Send(0, []byte("dropped"))); err != nil || inner(b).links[0].conn != nil {
		t.Errorf("want neither an error nor a connection, got %v", err)
	}
}

func TestCloseEndsASendThatWaits(t *testing.T) {
	brief := defaults
	brief.closing, brief.handshake, brief.connect = 10*time.Millisecond, time.Hour, time.Hour
	for _, waitsFor := range []string{"a handshake", "room"} {
		t.Run(waitsFor, func(t *testing.T) {
			a, _ := job(t, brief)
			var connected atomic.Bool
			stall := func(net.Conn) { connected.Store(true); <-t.Context().Done() }
			if inner(a).links[1].addresses = []netip.AddrPort{server(t, stall)}; waitsFor == "room" {
				fakeRank1(t, a, stall)
			}
			var sendErr atomic.Value
			go func() {
				var err error
				for err == nil {
					err = a.Send(1, make([]byte, 5<<20))
				}
				sendErr.Store(err)
			}()
			eventually(t, "it connects", connected.Load)
			time.Sleep(50 * time.Millisecond)
			go a.Close()
			eventually(t, "Send returns", func() bool { return sendErr.Load() != nil })
			wantError(t, sendErr.Load().(error), "closed")
			if err := a.Err(); err != nil {
				t.Error(err)
			}
		})
	}
}

type watchedPool struct{ largest atomic.Int64 }

func (p *watchedPool) Put([]byte) {}
func (p *watchedPool) Get(n int) []byte {
	p.largest.Store(max(p.largest.Load(), int64(n)))
	return make([]byte, n)
}

func TestImpossibleLengths(t *testing.T) {
	for want, wire := range map[string][]byte{
		"5242881 bytes, where the limit is 5242880": piece(5<<20+1, ""),
		"9223372036854775808 bytes":                 piece(1<<63, ""),
		"7 more bytes, where 1 are due":             append(piece(pieceLen+1, strings.Repeat("x", pieceLen)), piece(7, "")...),
	} {
		var pool watchedPool
		_, b := job(t, defaults, func(p *streams.Peers) { p.Buffers = &pool })
		asRank0(t, b, wire)
		_, _, err := b.Receive()
		wantError(t, err, "tcp: rank 0 on n1 sent a frame of impossible length: "+want)
		if n := pool.largest.Load(); n > 5<<20 {
			t.Errorf("it took %d bytes", n)
		}
	}
}

func TestOutOfFileDescriptors(t *testing.T) {
	a, _ := job(t, defaults)
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	_, waiting := job(t, defaults)
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(socket)

	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) }()
	const advice = "too many open files (the limit is 3, and tcp takes two for each peer: raise it with ulimit -n"
	wantError(t, a.Send(1, []byte{1}), advice)
	_, err = streamtest.Connect(t, registered(t), []string{"n1"}, nil)
	wantError(t, err, advice)
	_ = syscall.Connect(socket, &syscall.SockaddrInet4{Port: int(address(waiting).Port()), Addr: address(waiting).Addr().As4()})
	_, _, err = waiting.Receive()
	wantError(t, err, advice)
}

func BenchmarkStream(b *testing.B) { streamtest.Benchmark(b, registered(b)) }

// BenchmarkBareSocket is what BenchmarkStream is to be compared with.
func BenchmarkBareSocket(b *testing.B) {
	for _, size := range []int{4 << 10, 64 << 10, 256 << 10, 1 << 20} {
		b.Run(streams.Size(size).String(), func(b *testing.B) {
			done := make(chan struct{})
			conn, err := net.Dial("tcp", server(b, func(conn net.Conn) {
				defer close(done)
				frame := make([]byte, size)
				for err := error(nil); err == nil; {
					_, err = io.ReadFull(conn, frame)
				}
			}).String())
			frame := bytes.Repeat([]byte{1}, size)
			b.SetBytes(int64(size))
			b.ResetTimer()
			for i := 0; i < b.N && err == nil; i++ {
				_, err = conn.Write(frame)
			}
			if err != nil {
				b.Fatal(err)
			}
			_ = conn.Close()
			<-done
		})
	}
}

func Example() {
	entry, _ := streams.Transports.Lookup("tcp")
	transport, _ := entry.Build(nil)
	fmt.Println("only within a host:", transport.SameHost)
	// Output: only within a host: false
}
