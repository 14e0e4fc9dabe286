package table

import (
	"bytes"
	"unsafe"

	"github.com/watershed-hpc/watershed/streams"
)

// Chunk is the most keys that one call of Find looks up.
const Chunk = 256

type scratch[V any] struct {
	keys   [Chunk]packed
	homes  [Chunk]unsafe.Pointer // the first slot that each key may be in
	values [Chunk]*V
	missed [Chunk]uint8
}

// Find returns the values of the first few keys, at least one, adding a zero
// value for each new key. They hold until the next call. Keys beyond those are
// not added. The table must not be Full.
func (t *Table[V]) Find(data []byte, keys []streams.Span) []*V {
	if t.count >= t.limit {
		t.grow()
	}
	keys = keys[:min(len(keys), Chunk)]
	t.locate(data, keys)
	prefetch(t.work.homes[:len(keys)])
	for _, i := range t.work.missed[:t.matchHomes(len(keys))] {
		s, added := t.probe(i, data[keys[i].Start:keys[i].End])
		t.work.values[i] = &s.value
		if added && (t.count >= t.limit || t.OverBudget()) {
			return t.work.values[:int(i)+1]
		}
	}
	return t.work.values[:len(keys)]
}

// shapes has, for each length, the masks that keep so many bytes and the length's tag.
var shapes = func() (s [maxInline + 1]struct{ lo, hi, tag, _ uint64 }) {
	for n := range s {
		k := pack(bytes.Repeat([]byte{0xff}, n))
		s[n].lo, s[n].hi, s[n].tag = k.lo, k.hi&^longTag, k.hi&longTag
	}
	return s
}()

// locate packs and hashes the keys.
func (t *Table[V]) locate(data []byte, keys []streams.Span) {
	for i, span := range keys {
		var k packed
		if n := span.End - span.Start; n <= maxInline && int(span.Start)+16 <= len(data) {
			b, shape := (*[16]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(data)), span.Start)), &shapes[n]
			k = packed{le.Uint64(b[:]) & shape.lo, le.Uint64(b[8:])&shape.hi | shape.tag}
		} else {
			k = pack(data[span.Start:span.End])
		}
		t.work.keys[uint8(i)] = k
		t.work.homes[uint8(i)] = unsafe.Pointer(&t.slots[scale(t.seed.hash(k), len(t.slots))])
	}
}

// matchHomes settles the short keys that are in their home slots, and lists the
// others. It does not branch on which, since that cannot be predicted.
func (t *Table[V]) matchHomes(n int) (missed int) {
	w := &t.work
	for i, home := range w.homes[:n] {
		s, k := (*slot[V])(home), &w.keys[i]
		w.values[i] = &s.value
		w.missed[uint8(missed)] = uint8(i)
		differs := (s.key.lo ^ k.lo) | (s.key.hi ^ k.hi)
		missed += int((differs | -differs) >> 63)
	}
	return missed
}

// probe finds or adds key i of the chunk.
func (t *Table[V]) probe(i uint8, key []byte) (s *slot[V], added bool) {
	k := t.work.keys[i]
	for at := scale(t.seed.hash(k), len(t.slots)); ; at = t.next(at) {
		s = &t.slots[at]
		if s.key.lo == k.lo && (s.key.hi == k.hi || k.long() && s.key.long() && bytes.Equal(t.arena.get(s.key.ref()), key)) {
			return s, false
		}
		if s.key.hi == 0 {
			if k.long() {
				k.hi |= uint64(t.arena.put(key))
			}
			s.key = k
			t.count++
			return s, true
		}
	}
}
