package shm

import (
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// A buffer takes the engine's longest ordinary frame, with what follows it.
	bufferSize = 1<<20 + 4<<10
	// Shorter frames would leave most of a buffer unused, and stay in the cache while they are copied.
	leastLent = bufferSize / 2

	buffersPerRank = 8 // about what one stream has under way
	mostBuffers    = 32
)

// A stock is the buffers that the ranks of a host share. A frame is written into
// one, and read there; only the buffer's number goes through a ring. Nobody waits
// for a buffer: when none is free, frames are copied.
//
// Its memory is a page with the state of each buffer, and then the buffers.
// Each is reserved when it is first lent, so a job that needs none pays for none.
//
// A reservation that fails, or is interrupted, frees the untouched pages of its range
// even if an earlier one holds them. So no page is ever reserved a second time, for
// a neighbour or by another rank: touching it later could be a SIGBUS.
type stock struct {
	memory []byte
	states []bufferState
	offset int // of memory in file

	mu   sync.Mutex
	file *os.File // nil once closed
	held int      // by this rank. The memory stays mapped for them
}

type bufferState struct{ taken, reserved atomic.Bool }

// pageSize is a variable so that tests can stand in for hosts with larger pages.
var pageSize = os.Getpagesize()

// stride is the distance between two buffers, in whole pages.
func stride() int { return (bufferSize + pageSize - 1) / pageSize * pageSize }

// buffersFor is the number of buffers in the space that the inboxes leave.
func buffersFor(space int64, ranks int) int {
	return int(max(0, min((space-int64(pageSize))/int64(stride()), int64(ranks)*buffersPerRank, mostBuffers)))
}

func stockSize(buffers int) int {
	if buffers == 0 {
		return 0
	}
	return pageSize + buffers*stride()
}

// mapStock takes over file if it succeeds. The first page must be reserved.
func mapStock(file *os.File, offset, buffers int) (*stock, error) {
	memory, err := unix.Mmap(int(file.Fd()), int64(offset), stockSize(buffers), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	states := unsafe.Slice((*bufferState)(unsafe.Pointer(&memory[0])), buffers)
	return &stock{memory: memory, states: states, offset: offset, file: file}, nil
}

func (s *stock) start(number int) int { return pageSize + number*stride() }

func (s *stock) buffer(number, n int) []byte { return s.memory[s.start(number):][:n:bufferSize] }

// lend prefers the same few buffers, which are in the cache.
func (s *stock) lend(n int) []byte {
	if s == nil || n < leastLent || n > bufferSize {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(s.states) && s.file != nil; i++ {
		state := &s.states[i]
		if !state.taken.CompareAndSwap(false, true) {
			continue
		}
		if !state.reserved.Load() && reserve(s.file, s.offset+s.start(i), stride()) != nil {
			state.taken.Store(false)
			return nil
		}
		state.reserved.Store(true)
		s.held++
		return s.buffer(i, n)
	}
	return nil
}

func (s *stock) reclaim(frame []byte) bool {
	number, ok := s.numberOf(frame)
	if ok {
		s.states[number].taken.Store(false)
		s.letGo()
	}
	return ok
}

// numberOf says which buffer a frame starts, if any.
func (s *stock) numberOf(frame []byte) (number int, ok bool) {
	if s == nil {
		return 0, false
	}
	at := uintptr(unsafe.Pointer(unsafe.SliceData(frame))) - uintptr(unsafe.Pointer(unsafe.SliceData(s.memory))) - uintptr(s.start(0))
	if at >= uintptr(len(s.states)*stride()) {
		return 0, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(at) / stride(), s.held > 0 // or else the addresses may be somebody else's by now
}

// receive returns the frame that a peer has left in a buffer, or nil if there can be none.
func (s *stock) receive(number int, length uint64) []byte {
	if s == nil || number >= len(s.states) || length == 0 || length > bufferSize || !s.states[number].taken.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held++
	return s.buffer(number, int(length))
}

// letGo notes that a buffer is no longer this rank's.
func (s *stock) letGo() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held--
	s.unmapIfDone()
}

func (s *stock) close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.file.Close() // it has no name, and nothing to save
	s.file = nil
	s.unmapIfDone()
}

func (s *stock) unmapIfDone() {
	if s.file == nil && s.held == 0 {
		_ = unix.Munmap(s.memory) // fails only for what was never mapped
	}
}
