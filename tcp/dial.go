package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// dial tries a peer's addresses again and again, until one answers as that
// peer or the time is up. It returns no connection if the peer has closed.
func (e *endpoint) dial(rank int) (net.Conn, error) {
	host := e.peers.Hosts[rank]
	known, _ := e.reached.Load(host)
	worked, _ := known.(netip.Addr)
	addresses := candidates(e.links[rank].addresses, e.own, host == e.peers.Hosts[e.peers.Rank], worked)
	start := time.Now()
	for wait := e.stagger / 8; ; wait = min(2*wait, 4*e.stagger) {
		conn, errs := e.tryAll(rank, addresses)
		switch {
		case conn != nil:
			e.reached.Store(host, conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap())
			return conn, nil
		case e.closed():
			return nil, errClosed
		case e.links[rank].gone.Load():
			return nil, nil
		}
		if i := slices.IndexFunc(errs, outOfFiles); i >= 0 {
			return nil, fmt.Errorf("tcp: %s cannot connect to %s: %w", e.name(e.peers.Rank), e.name(rank), explain(errs[i]))
		}
		limit := e.refused
		if slices.ContainsFunc(errs, mayPass) {
			limit = e.connect
		}
		if time.Since(start) >= limit {
			return nil, e.unreachable(rank, addresses, errs)
		}
		pause(e.ctx, wait, nil)
	}
}

// mayPass is false for the errors that say that the peer is not at an address.
func mayPass(err error) bool {
	return !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, syscall.ENETUNREACH) && !errors.Is(err, errStranger)
}

func (e *endpoint) unreachable(rank int, addresses []netip.AddrPort, errs []error) error {
	var tried []string
	for i, err := range errs {
		var errno syscall.Errno
		switch {
		case errors.As(err, &errno):
			err = errno
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
			err = errors.New("no answer")
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			err = errStranger
		}
		tried = append(tried, fmt.Sprintf("%s: %v", addresses[i], err))
	}
	return fmt.Errorf("tcp: %s cannot reach %s (%s); if that rank is alive, choose a network with --interface, or use transport = \"mpi\"",
		e.name(e.peers.Rank), e.name(rank), strings.Join(tried, "; "))
}

// tryAll starts on each address when an earlier one has failed or is slow, so
// that a silent one costs little. It returns a connection or each address's error.
func (e *endpoint) tryAll(rank int, addresses []netip.AddrPort) (winner net.Conn, errs []error) {
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	conns, errs := make([]net.Conn, len(addresses)), make([]error, len(addresses))
	failed := make(chan struct{}, len(addresses))
	var attempts sync.WaitGroup
	for i, address := range addresses {
		if i > 0 {
			pause(ctx, e.stagger, failed)
		}
		if ctx.Err() != nil {
			break
		}
		attempts.Go(func() {
			if conns[i], errs[i] = e.try(ctx, rank, address); errs[i] == nil {
				cancel()
			} else {
				failed <- struct{}{}
			}
		})
	}
	attempts.Wait()
	for _, conn := range conns {
		if winner == nil {
			winner = conn
		} else if conn != nil {
			_ = conn.Close()
		}
	}
	return winner, errs
}

func (e *endpoint) try(ctx context.Context, rank int, address netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, e.handshake)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = introduce(conn, e.token, e.peers.Rank, rank)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}
