package exchange

import "context"

type waitsKey struct{}

// WithWaits returns a context with which an Inbox, an Outlet or a Ranger tells
// when it starts and stops waiting for other units.
func WithWaits(ctx context.Context, tell func(waiting bool)) context.Context {
	return context.WithValue(ctx, waitsKey{}, tell)
}

// startWait returns the function to call with false when the wait is over.
func startWait(ctx context.Context) func(waiting bool) {
	tell, ok := ctx.Value(waitsKey{}).(func(bool))
	if !ok {
		return func(bool) {}
	}
	tell(true)
	return tell
}

// SentTo is the bytes that this rank has sent to a rank, on all links.
func (h *Hub) SentTo(rank int) int64 { return h.sentTo[rank].Load() }
