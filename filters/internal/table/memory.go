package table

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	mapFrom  = 64 << 10 // smaller blocks come from Go's heap
	hugePage = 2 << 20
)

// A block is zeroed memory that holds no pointers. Large ones are mapped, so
// that they go back to the system at once and do not pace the garbage collector.
type block struct {
	bytes   []byte
	mapping []byte // nil if on the heap
}

func newBlock(size int) block {
	if size >= mapFrom {
		pad := 0
		if size >= hugePage {
			pad = hugePage // for alignment; never touched
		}
		if m, err := unix.Mmap(-1, 0, size+pad, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
			b := block{m[:size:size], m}
			if pad > 0 {
				skip := int(-uintptr(unsafe.Pointer(&m[0])) % hugePage)
				b.bytes = m[skip : skip+size : skip+size]
				_ = unix.Madvise(b.bytes, unix.MADV_HUGEPAGE) // only a wish
			}
			return b
		}
	}
	words := make([]uint64, (size+7)/8)
	return block{bytes: unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), size)}
}

// release gives back the pages of a range that will not be read again.
func (b block) release(from, to int) {
	if b.mapping != nil {
		_ = unix.Madvise(b.bytes[from:to], unix.MADV_DONTNEED) // free does it otherwise
	}
}

func (b block) free() {
	if b.mapping != nil {
		_ = unix.Munmap(b.mapping) // fails only for what was never mapped
	}
}
