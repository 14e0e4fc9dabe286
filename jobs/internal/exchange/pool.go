package exchange

import (
	"math/bits"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	smallestBuffer = 256
	largestBuffer  = 8 << 20
	// slack is the room that every buffer has past its power of two, so that a
	// full frame with its label stays in the same class.
	slack = 64

	// The first buffers of this class lie in huge pages. MPI and the kernel pin a
	// frame page by page, which otherwise costs half as much again as copying it.
	hugeClass = 20
	hugeBlock = 10 << 20
	hugeShare = 16 // at most one part in so many of the pool's limit
)

// A Pool reuses frames, and keeps at most a fixed number of idle bytes.
type Pool struct {
	mu    sync.Mutex
	free  [32][][]byte
	spare int
	huge  int // the blocks of huge pages that it may still make
}

// NewPool returns a pool that keeps up to limit bytes.
func NewPool(limit int) *Pool { return &Pool{spare: limit, huge: limit / hugeShare / hugeBlock} }

// Get returns n bytes of any content.
func (p *Pool) Get(n int) []byte {
	if n > largestBuffer+slack {
		return make([]byte, n, n+slack)
	}
	class := bits.Len(uint(max(n-slack, smallestBuffer) - 1))
	p.mu.Lock()
	if class == hugeClass && len(p.free[class]) == 0 && p.huge > 0 {
		p.addHuge()
	}
	if last := len(p.free[class]) - 1; last >= 0 {
		frame := p.free[class][last]
		p.free[class][last], p.free[class] = nil, p.free[class][:last]
		p.spare += cap(frame)
		p.mu.Unlock()
		return frame[:n]
	}
	p.mu.Unlock()
	return make([]byte, n, 1<<class+slack)
}

func (p *Pool) addHuge() {
	p.huge--
	block := make([]byte, hugeBlock)
	block = block[-uintptr(unsafe.Pointer(&block[0]))%hugePage:]
	_ = unix.Madvise(block, unix.MADV_HUGEPAGE) // only a wish
	for size := 1<<hugeClass + slack; len(block) >= size; block = block[size:] {
		p.free[hugeClass], p.spare = append(p.free[hugeClass], block[:size:size]), p.spare-size
	}
}

// Put takes back a frame that nobody uses any more.
func (p *Pool) Put(frame []byte) {
	size := cap(frame) - slack
	if size < smallestBuffer || size > largestBuffer {
		return
	}
	class := bits.Len(uint(size)) - 1
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spare >= cap(frame) {
		p.spare -= cap(frame)
		p.free[class] = append(p.free[class], frame)
	}
}

// clone copies a frame into a buffer with room for its label.
func (p *Pool) clone(frame []byte) []byte {
	return append(p.Get(len(frame) + labelLen)[:0], frame...)
}
