// Package table is the hash table behind the aggregates: open addressing with
// short keys inline, looked up many at a time, within a fixed budget of memory.
package table

import (
	"iter"
	"math/rand/v2"
	"unsafe"
)

const (
	firstSlots = 64
	maxSlots   = 1 << 31
	// growthSlack is how much of the old slots is in memory beside all of the new.
	growthSlack = 2 * hugePage
)

type slot[V any] struct {
	key   packed
	value V
}

// A Table maps keys to values of type V, which must hold no pointers. It serves
// one goroutine, and must be closed.
//
// It never refuses a key or a value. Rather it becomes Full, and the caller
// empties it before adding more. It then passes its budget by no more than the
// last key and value.
type Table[V any] struct {
	slots  []slot[V]
	memory block // of the slots
	arena  arena
	seed   seed
	count  int
	limit  int  // the count at which the slots are crowded
	capped bool // the slots cannot grow, so limit is final
	budget int
	work   scratch[V]
}

// New returns an empty table that takes at most budget bytes, and at first very few.
func New[V any](budget int64) *Table[V] {
	t := &Table[V]{}
	t.arena.maxBlock = int(min(max(budget/16, 1<<10), hugePage))
	// The block that makes the table full must fit too.
	t.budget = int(budget) - t.arena.maxBlock - int(unsafe.Sizeof(*t))
	t.Reseed()
	t.resize(firstSlots)
	return t
}

// Reseed gives an empty table a new hash function. Each table has its own,
// because keys that arrive in the order of their hashes pile up in one place.
func (t *Table[V]) Reseed() {
	if t.count > 0 {
		panic("table: Reseed of a table that holds keys")
	}
	t.seed = seed{rand.Uint64(), rand.Uint64()}
}

// Len is the number of keys.
func (t *Table[V]) Len() int { return t.count }

// Size is the number of bytes that keys and values take, with the room for more.
func (t *Table[V]) Size() int { return len(t.memory.bytes) + t.arena.size }

// Full says that the table must be cleared before it is given more. A table
// with one key is never full, however large that is.
func (t *Table[V]) Full() bool {
	return t.capped && t.count >= t.limit || t.OverBudget()
}

// OverBudget says that the table is full and Store must not be called again.
// A table that is only out of slots still has room for its keys' values.
func (t *Table[V]) OverBudget() bool { return t.Size() > t.budget && t.count > 1 }

// Store copies data into the table, in place of what ref names, if anything.
func (t *Table[V]) Store(ref Ref, data []byte) Ref { return t.arena.replace(ref, data) }

// Load returns what Store copied. It holds until ref is stored to again.
func (t *Table[V]) Load(ref Ref) []byte { return t.arena.get(ref) }

// grow makes room for more keys: by more slots, or else by filling them further.
func (t *Table[V]) grow() {
	width, now := int(unsafe.Sizeof(slot[V]{})), len(t.memory.bytes)
	want := 2 * now
	if now >= 32*hugePage {
		want = now + now/2
	}
	// New keys will need as much of the arena as the old ones did.
	room := t.budget - t.arena.size - min(now, growthSlack)
	share := int(float64(t.budget) * float64(now) / float64(t.Size()))
	size := min(want, room, share)
	if size > hugePage {
		size -= size % hugePage
	}
	if n := min(size/width, maxSlots); n > len(t.slots)+len(t.slots)/8 {
		t.resize(n)
	}
	if t.count >= t.limit {
		t.limit, t.capped = max(len(t.slots)*3/4, t.count+1), true
	}
}

// resize moves the keys to n slots. Both old and new are in the order of the
// hash, so the old pages can be given back as the new ones are first touched.
func (t *Table[V]) resize(n int) {
	width := int(unsafe.Sizeof(slot[V]{}))
	old, oldMemory := t.slots, t.memory
	t.memory = newBlock(n * width)
	t.slots = unsafe.Slice((*slot[V])(unsafe.Pointer(&t.memory.bytes[0])), n)
	released := 0
	for i := range old {
		if s := &old[i]; s.key.hi != 0 {
			at := scale(t.seed.hash(s.key.identity()), n)
			for t.slots[at].key.hi != 0 {
				at = t.next(at)
			}
			t.slots[at] = *s
		}
		if i*width >= released+hugePage {
			oldMemory.release(released, released+hugePage)
			released += hugePage
		}
	}
	oldMemory.free()
	t.resetLimit()
}

func (t *Table[V]) resetLimit() {
	t.limit, t.capped = len(t.slots)*5/8, false
	if len(t.memory.bytes) < hugePage { // in the cache, collisions are most of the cost
		t.limit = len(t.slots) / 4
	}
}

func (t *Table[V]) next(at int) int {
	if at++; at == len(t.slots) {
		return 0
	}
	return at
}

// Part yields the keys and values of one of so many parts of the table. A key
// stays in its part until Reseed. Its bytes hold until the table is changed.
func (t *Table[V]) Part(part, parts int) iter.Seq2[[]byte, *V] {
	return func(yield func([]byte, *V) bool) {
		// A part's keys have their homes side by side, but may have been pushed
		// past the last of those, as far as the next free slot.
		n := len(t.slots)
		first, last := part*n/parts, (part+1)*n/parts
		at := first
		for i := first; i < first+n; i, at = i+1, t.next(at) {
			s := &t.slots[at]
			if s.key.hi == 0 {
				if i >= last {
					return
				}
				continue
			}
			if parts > 1 && scale(t.seed.hash(s.key.identity()), parts) != part {
				continue
			}
			if !yield(t.keyOf(s), &s.value) {
				return
			}
		}
	}
}

func (t *Table[V]) keyOf(s *slot[V]) []byte {
	if s.key.long() {
		return t.arena.get(s.key.ref())
	}
	return s.key.inline()
}

// Clear removes all keys and values. It keeps the slots, unless they were
// mostly unused and left too little room for the rest.
func (t *Table[V]) Clear() {
	if n := max(2*t.count, firstSlots); t.OverBudget() && n < len(t.slots)/2 {
		t.Close()
		t.resize(n)
		return
	}
	clear(t.slots)
	t.arena.free()
	t.count = 0
	t.resetLimit()
}

// Close frees the table's memory. It may be called again, but nothing else may.
func (t *Table[V]) Close() {
	t.memory.free()
	t.arena.free()
	t.slots, t.memory, t.count = nil, block{}, 0
}
