package table

import (
	"hash/maphash"
	"math/bits"
	"unsafe"
)

const (
	maxInline = 15
	longTag   = 0xff << 56
	stir      = 0x61c8864680b583eb // an odd number with well-mixed bits
)

// A packed key is how a slot holds one. A short key is its bytes, padded with
// zeros, and its length plus one in the last byte. A long key is its hash, then
// longTag with a Ref. In a free slot hi is zero.
type packed struct{ lo, hi uint64 }

var longSeed = maphash.MakeSeed()

// pack returns the identity of a key.
func pack(key []byte) packed {
	if len(key) > maxInline {
		return packed{maphash.Bytes(longSeed, key), longTag}
	}
	var b [16]byte
	b[maxInline] = byte(copy(b[:], key) + 1)
	return packed{le.Uint64(b[:]), le.Uint64(b[8:])}
}

func (k packed) long() bool { return k.hi >= longTag }
func (k packed) ref() Ref   { return Ref(k.hi &^ longTag) }

// identity is the key without the place where its bytes are stored.
func (k packed) identity() packed { return packed{k.lo, min(k.hi, longTag)} }

// inline returns a short key's bytes in place, which needs a little-endian processor.
func (k *packed) inline() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(k)), k.hi>>56-1)
}

// A seed picks a hash function, unrelated to the one that routes records.
type seed struct{ lo, hi uint64 }

func (s seed) hash(k packed) uint32 {
	hi, lo := bits.Mul64(k.lo^s.lo, k.hi^s.hi)
	return uint32((hi ^ lo) * stir >> 32)
}

// scale maps hashes to the numbers below n, keeping their order.
func scale(hash uint32, n int) int { return int(uint64(hash) * uint64(n) >> 32) }
