package table

import "encoding/binary"

var le = binary.LittleEndian

// A Ref names bytes that a table stores. The zero Ref names none.
type Ref uint64 // the block's number from 1, and an offset of 32 bits

// An arena holds long keys and the values that do not fit a slot.
type arena struct {
	blocks   []block
	spare    []block // of maxBlock bytes each, kept because fresh pages are slow
	used     int     // of the last block
	size     int     // of the blocks in use
	maxBlock int
}

// nextBlock is the size of the block that follows when the last is used up.
func (a *arena) nextBlock() int {
	if len(a.spare) > 0 {
		return a.maxBlock
	}
	return min(1<<10<<min(len(a.blocks), 20), a.maxBlock)
}

func (a *arena) alloc(n int) (Ref, []byte) {
	if len(a.blocks) == 0 || a.used+n > len(a.blocks[len(a.blocks)-1].bytes) {
		size := max(n, a.nextBlock())
		a.blocks, a.used, a.size = append(a.blocks, a.take(size)), 0, a.size+size
	}
	ref := Ref(len(a.blocks))<<32 | Ref(a.used)
	a.used += n
	return ref, a.from(ref)[:n]
}

// take returns a block. Spares give way to an outsize one, so that they never
// add to the most that was in use.
func (a *arena) take(size int) block {
	if last := len(a.spare) - 1; last >= 0 && size == a.maxBlock {
		b := a.spare[last]
		a.spare = a.spare[:last]
		return b
	}
	if size > a.maxBlock {
		a.freeSpare()
	}
	return newBlock(size)
}

func (a *arena) from(ref Ref) []byte {
	return a.blocks[ref>>32-1].bytes[uint32(ref):]
}

// put stores data behind its length.
func (a *arena) put(data []byte) Ref {
	ref, room := a.alloc(4 + len(data))
	le.PutUint32(room, uint32(len(data)))
	copy(room[4:], data)
	return ref
}

func (a *arena) get(ref Ref) []byte {
	room := a.from(ref)
	end := 4 + int(le.Uint32(room))
	return room[4:end:end]
}

// replace is like put, but also keeps the capacity, before the length, so that
// the room can be used again. A value that outgrows its room gets twice as
// much, which bounds what is left behind.
func (a *arena) replace(ref Ref, data []byte) Ref {
	capacity := 0
	if ref != 0 {
		capacity = int(le.Uint32(a.from(ref - 4)))
	}
	if ref == 0 || capacity < len(data) {
		capacity = max(len(data), min(2*capacity, 1<<31))
		start, room := a.alloc(8 + capacity)
		le.PutUint32(room, uint32(capacity))
		ref = start + 4
	}
	room := a.from(ref)
	le.PutUint32(room, uint32(len(data)))
	copy(room[4:], data)
	return ref
}

func (a *arena) clear() {
	for _, b := range a.blocks {
		if len(b.bytes) == a.maxBlock {
			a.spare = append(a.spare, b)
		} else {
			b.free()
		}
	}
	clear(a.blocks)
	a.blocks, a.used, a.size = a.blocks[:0], 0, 0
}

func (a *arena) freeSpare() {
	for _, b := range a.spare {
		b.free()
	}
	a.spare = nil
}
