package tcp

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/streamtest"
)

// refusing returns a port that is ours, and on which nobody listens.
func refusing(t *testing.T) netip.AddrPort {
	loopback := [4]byte{127, 0, 0, 1}
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(fd) })
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: loopback}); err != nil {
		t.Fatal(err)
	}
	name, err := syscall.Getsockname(fd)
	if err != nil {
		t.Fatal(err)
	}
	return netip.AddrPortFrom(netip.AddrFrom4(loopback), uint16(name.(*syscall.SockaddrInet4).Port))
}

func TestListensOnLoopbackWithinAHost(t *testing.T) {
	for _, name := range []string{"", "lo"} {
		ends, err := streamtest.Connect(t, registered(t), []string{"n1", "n1"}, func(p *streams.Peers) { p.Interface = name })
		if err != nil {
			t.Fatal(err)
		}
		for _, l := range inner(ends[0]).listeners {
			if !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
				t.Errorf("with interface %q it listens on %v", name, l.Addr())
			}
		}
		wantDelivery(t, ends[1], ends[0])
	}
}

func TestUnknownInterface(t *testing.T) {
	_, err := streamtest.Connect(t, registered(t), []string{"n1"}, func(p *streams.Peers) { p.Interface = "ib99" })
	wantError(t, err, `tcp: rank 0 on n1 cannot listen: no interface "ib99" is up and has an address; choose --interface from lo (127.0.0.1)`)
}

func TestCandidates(t *testing.T) {
	var own []netip.Prefix
	for p := range strings.FieldsSeq("127.0.0.1/8 172.17.0.1/16 10.1.0.5/24") {
		own = append(own, netip.MustParsePrefix(p))
	}
	const four = "127.0.0.1 172.17.0.1 192.0.2.6 10.1.0.6"
	for _, c := range []struct {
		theirs, worked string
		sameHost       bool
		want           string
	}{
		{four, "", false, "10.1.0.6 192.0.2.6"},
		{four, "192.0.2.6", false, "192.0.2.6 10.1.0.6"},
		{"127.0.0.1 10.1.0.5", "", true, "127.0.0.1 10.1.0.5"},
		{"127.0.0.1 10.1.0.5", "", false, "127.0.0.1 10.1.0.5"}, // one machine with two names
	} {
		var theirs []netip.AddrPort
		for a := range strings.FieldsSeq(c.theirs) {
			theirs = append(theirs, netip.MustParseAddrPort(a+":1"))
		}
		worked, _ := netip.ParseAddr(c.worked)
		got := strings.ReplaceAll(fmt.Sprint(candidates(theirs, own, c.sameHost, worked)), ":1", "")
		if got != "["+c.want+"]" {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestWrongAddressesArePassedOver(t *testing.T) {
	quick := defaults
	quick.stagger, quick.handshake = 10*time.Millisecond, time.Hour // the silent one must not be waited for
	a, b := job(t, quick)
	_, otherJob := job(t, defaults)
	heard := make(chan []byte, 1)
	impostor := server(t, func(conn net.Conn) {
		_, _ = conn.Write(make([]byte, nonceLen+sha256.Size))
		all, _ := io.ReadAll(conn)
		heard <- all
	})
	inner(a).links[1].addresses = []netip.AddrPort{refusing(t), server(t, silent), address(a), address(otherJob), impostor, address(b)}
	wantDelivery(t, a, b)
	if err := otherJob.Err(); err != nil {
		t.Errorf("the other job was disturbed: %v", err)
	}
	select {
	case all := <-heard:
		if len(all) > helloLen || bytes.Contains(all, inner(a).token) {
			t.Errorf("the impostor heard %q", all)
		}
	case <-time.After(time.Second): // on a slow machine the right address can win before this one is dialled
	}
}

func TestUnreachablePeer(t *testing.T) {
	quick := defaults
	quick.stagger, quick.handshake, quick.connect, quick.refused = time.Millisecond, 50*time.Millisecond, 100*time.Millisecond, time.Hour
	a, _ := job(t, quick)
	mute := server(t, silent)
	inner(a).links[1].addresses = []netip.AddrPort{mute}
	want := fmt.Sprintf("tcp: rank 0 on n1 cannot reach rank 1 on n2 (%s: no answer)", mute)
	wantError(t, a.Send(1, []byte{1}), want)
	wantError(t, a.Send(1, []byte{1}), want)
	wantError(t, a.Err(), want)

	quick.handshake, quick.connect, quick.refused = time.Hour, time.Hour, 20*time.Millisecond
	a, _ = job(t, quick)
	_, otherJob := job(t, defaults)
	closed := refusing(t)
	inner(a).links[1].addresses = []netip.AddrPort{closed, address(otherJob)}
	wantError(t, a.Send(1, []byte{1}), fmt.Sprintf("(%s: connection refused; %s: something else answers there)", closed, address(otherJob)))
}

func TestStraysAreDropped(t *testing.T) {
	a, b := job(t, defaults)
	web := dialRaw(t, b)
	_, _ = io.WriteString(web, "GET / HTTP/1.1\r\nHost: n2\r\nAccept: */*\r\n\r\n")
	wantDropped(t, web)

	guess := dialRaw(t, b)
	_, _ = guess.Write(slices.Concat(hello(0, 1), make([]byte, sha256.Size), piece(6, "forged")))
	wantDropped(t, guess)

	_ = dialRaw(t, b).Close()
	_ = asRank0(t, b, nil).Close() // as the slower of two addresses that work
	wantDelivery(t, a, b)
}

func TestSilentConnectionTimesOut(t *testing.T) {
	quick := defaults
	quick.handshake = 20 * time.Millisecond
	_, b := job(t, quick)
	wantDropped(t, dialRaw(t, b))
	if err := b.Err(); err != nil {
		t.Error(err)
	}
}

func TestSilentCrowdDoesNotKeepAPeerOut(t *testing.T) {
	few := defaults
	few.strangers, few.crowded, few.handshake = 4, 20*time.Millisecond, time.Hour
	a, b := job(t, few)
	var crowd []net.Conn
	for range 12 {
		crowd = append(crowd, dialRaw(t, b))
	}
	for _, conn := range crowd[:12-few.strangers] {
		wantDropped(t, conn)
	}
	wantDelivery(t, a, b)
}

func TestManyPeersShareASmallLobby(t *testing.T) {
	few := defaults
	few.strangers = 2
	ends, err := streamtest.Connect(t, transportWith(few), slices.Repeat([]string{"n1"}, 40), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range ends[1:] {
		go func() { _ = e.Send(0, []byte{1}) }()
	}
	for range ends[1:] {
		if _, _, err := ends[0].Receive(); err != nil {
			t.Fatal(err)
		}
	}
}

func hello(from, to uint32) []byte {
	return append(le.AppendUint32(le.AppendUint32([]byte("WSHDTCP1"), from), to), "0123456789abcdef"...)
}

// recorded is a peer that says the same whatever it hears.
func recorded(says []byte, hears io.Writer) io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(says), hears}
}

// No fixed bytes can pass either side of the handshake, not even those of a
// real one, since each side picks a new nonce.
func FuzzHandshake(f *testing.F) {
	token := []byte("the token of this job")
	first, nonce := hello(0, 1), make([]byte, nonceLen)
	f.Add(slices.Concat(first, proof(token, "sender", first, nonce)))
	f.Add(slices.Concat(nonce, proof(token, "deliverer", first, nonce), []byte{welcome}))
	for _, seed := range [][]byte{nil, first, first[:9], hello(1, 1), hello(1<<31, 1), hello(0, 7)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, says []byte) {
		var heard bytes.Buffer
		if from, err := identify(recorded(says, &heard), token, 1, 2); err == nil {
			t.Errorf("it was taken for rank %d", from)
		}
		if heard.Len() > 0 && !bytes.HasPrefix(says, first[:helloLen-nonceLen]) {
			t.Error("a wrong first message got an answer")
		}
		if introduce(recorded(says, &heard), token, 0, 1) == nil {
			t.Error("it was taken for the peer")
		}
		if bytes.Contains(heard.Bytes(), token) {
			t.Error("the token was sent")
		}
	})
}
