package tcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

func (e *endpoint) accept(l net.Listener) {
	for !e.closed() {
		conn, err := l.Accept()
		switch {
		case err == nil:
			e.admit(conn)
			e.running.Go(func() { e.serve(conn) })
		case outOfFiles(err):
			e.fail(fmt.Errorf("tcp: %s cannot take a connection: %w", e.name(e.peers.Rank), explain(err)))
			return
		default: // Linux reports the troubles of a single connection here
			pause(e.ctx, e.stagger, nil)
		}
	}
}

// The lobby holds the connections that have yet to show the token, oldest first.
type lobby struct {
	mu      sync.Mutex
	waiting []stranger
	left    chan struct{}
}

type stranger struct {
	conn  net.Conn
	since time.Time
}

// admit waits for a place in the lobby. If it stays full the oldest is thrown
// out, so that silent connections cannot keep a peer from its turn.
func (e *endpoint) admit(conn net.Conn) {
	b := &e.lobby
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.waiting) >= e.strangers && !e.closed() {
		if wait := e.crowded - time.Since(b.waiting[0].since); wait > 0 {
			b.mu.Unlock()
			pause(e.ctx, wait, b.left)
			b.mu.Lock()
		} else {
			_ = b.waiting[0].conn.Close()
			b.waiting = slices.Delete(b.waiting, 0, 1)
		}
	}
	b.waiting = append(b.waiting, stranger{conn, time.Now()})
}

func (b *lobby) leave(conn net.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(s stranger) bool { return s.conn == conn })
	select {
	case b.left <- struct{}{}:
	default:
	}
}

func (e *endpoint) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(e.handshake))
	defer context.AfterFunc(e.ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
	from, err := identify(conn, e.token, e.peers.Rank, len(e.links))
	e.lobby.leave(conn) // before the welcome, after which it must not be thrown out
	if err != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	if _, err := conn.Write([]byte{welcome}); err != nil {
		return
	}
	// A sender may give up a connection that it has not used.
	if in := bufio.NewReaderSize(conn, 4<<10); !e.closed() && hasData(in) {
		e.deliver(from, in)
	}
	if e.closed() {
		_, _ = conn.Write([]byte{goodbye})
	}
}

func hasData(in *bufio.Reader) bool {
	_, err := in.Peek(1)
	return err == nil
}

var (
	errEnd    = errors.New("end frame")
	errLength = errors.New("a frame of impossible length")
)

func (e *endpoint) deliver(from int, in *bufio.Reader) {
	for !e.closed() {
		frame, err := e.readFrame(in)
		switch {
		case err == nil:
			e.to.Deliver(from, frame)
			continue
		case errors.Is(err, errEnd):
			e.links[from].gone.Store(true)
		case errors.Is(err, errLength):
			e.fail(fmt.Errorf("tcp: %s sent %w", e.name(from), err))
		default:
			_ = e.lost(from, err)
		}
		return
	}
}

func (e *endpoint) readFrame(in *bufio.Reader) ([]byte, error) {
	size, err := readHeader(in)
	if err != nil {
		return nil, err
	}
	if size > uint64(e.peers.MaxFrame) {
		return nil, fmt.Errorf("%w: %d bytes, where the limit is %d", errLength, size, e.peers.MaxFrame)
	}
	frame := e.peers.Buffers.Get(int(size))
	if err := readPieces(in, frame); err != nil {
		e.peers.Buffers.Put(frame)
		return nil, err
	}
	return frame, nil
}

func readPieces(in *bufio.Reader, rest []byte) error {
	for {
		n, err := io.ReadFull(in, rest[:min(len(rest), pieceLen)])
		if rest = rest[n:]; err != nil || len(rest) == 0 {
			return err
		}
		size, err := readHeader(in)
		if err != nil {
			return err
		}
		if size != uint64(len(rest)) {
			return fmt.Errorf("%w: %d more bytes, where %d are due", errLength, size, len(rest))
		}
	}
}

func readHeader(in *bufio.Reader) (uint64, error) {
	header, err := in.Peek(headerLen)
	if err != nil {
		return 0, err
	}
	size := le.Uint64(header)
	if size == 0 {
		return 0, errEnd
	}
	_, err = in.Discard(headerLen)
	return size, err
}
