package tcp

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// A link is the way to one peer.
type link struct {
	addresses []netip.AddrPort
	gone      atomic.Bool // the peer has said that it is closing

	mu      sync.Mutex
	conn    net.Conn
	err     error      // sticks
	torn    bool       // a write failed, perhaps within a piece
	verdict chan error // why the connection ended: nil if the peer closed in order

	header [headerLen]byte // these three are here so that a write allocates nothing
	parts  [2][]byte
	unsent net.Buffers
}

func (e *endpoint) Send(rank int, frame []byte) error {
	defer e.peers.Buffers.Put(frame)
	if rank < 0 || rank >= len(e.links) || rank == e.peers.Rank {
		return fmt.Errorf("tcp: rank %d is not a peer of rank %d", rank, e.peers.Rank)
	}
	if len(frame) == 0 || len(frame) > e.peers.MaxFrame {
		return fmt.Errorf("tcp: a frame has %d bytes, not 1 to %d", len(frame), e.peers.MaxFrame)
	}
	l := &e.links[rank]
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := frame; len(rest) > 0 && l.err == nil && !l.gone.Load(); {
		switch {
		case e.closed():
			return errClosed
		case l.conn == nil:
			l.err = e.start(rank)
		case l.write(rest) == nil:
			rest = rest[min(len(rest), pieceLen):]
		default:
			// A peer that closes with data unread resets the connection. Its
			// goodbye came first, so only the reading side can tell.
			select {
			case l.err = <-l.verdict:
			case <-e.ctx.Done():
			}
		}
	}
	return l.err
}

// write sends the next piece of a frame, or the end frame if rest is empty.
func (l *link) write(rest []byte) error {
	le.PutUint64(l.header[:], uint64(len(rest)))
	l.parts = [2][]byte{l.header[:], rest[:min(len(rest), pieceLen)]}
	l.unsent = l.parts[:]
	_, err := l.unsent.WriteTo(l.conn)
	l.parts, l.torn = [2][]byte{}, err != nil
	return err
}

// start connects a link, which the caller has locked.
func (e *endpoint) start(rank int) error {
	conn, err := e.dial(rank)
	if err != nil {
		e.fail(err)
	}
	if conn == nil {
		return err
	}
	l := &e.links[rank]
	l.conn, l.verdict = conn, make(chan error, 1)
	context.AfterFunc(e.ctx, func() {
		_ = conn.SetWriteDeadline(time.Now().Add(e.closing))
		l.mu.Lock()
		defer l.mu.Unlock()
		if !l.torn {
			_ = l.write(nil)
		}
		_ = conn.Close()
	})
	e.running.Go(func() {
		defer conn.Close()
		l.verdict <- e.watch(rank, conn)
	})
	return nil
}

// watch waits for the end of an outgoing connection.
func (e *endpoint) watch(rank int, conn net.Conn) error {
	var said [1]byte
	_, err := io.ReadFull(conn, said[:])
	if err == nil && said[0] != goodbye {
		err = errStranger
	}
	if err != nil {
		return e.lost(rank, err)
	}
	e.links[rank].gone.Store(true)
	return nil
}
