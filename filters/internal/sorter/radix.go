package sorter

import (
	"context"
	"math/bits"
)

const (
	fewEntries  = 32  // up to here, insertion beats a radix pass
	maxSkip     = 256 // bounds the work that is lost if one row ends a shared prefix
	touchedRows = 32
)

// A radix sorts the entries of an arena by seven bytes at a time, and looks at
// the rows again only where those are equal.
type radix struct {
	ctx     context.Context
	rows    []byte
	spare   []entry // groups that fit here are moved, which is faster than swapping
	touched byte
}

// A position is how far the rows of a group are known to be equal.
type position struct {
	inRest bool
	depth  int
}

func (x *radix) field(e entry, p position) []byte {
	r, _ := parseRow(x.rows[e.at:])
	if p.inRest {
		return r.rest[p.depth:]
	}
	return r.key[p.depth:]
}

// sort orders entries whose chunks were taken at p.
func (x *radix) sort(entries []entry, p position) {
	for more := true; more; {
		x.byChunk(entries)
		if entries[0].chunk != entries[len(entries)-1].chunk {
			x.sortTies(entries, p)
			return
		}
		p, more = x.advance(entries, p) // a loop, as equal rows can be very long
	}
}

func (x *radix) sortTies(entries []entry, p position) {
	for start, end := 0, 1; start < len(entries); start, end = end, end+1 {
		for end < len(entries) && entries[end].chunk == entries[start].chunk {
			end++
		}
		if ties := entries[start:end]; len(ties) > 1 {
			if next, more := x.advance(ties, p); more {
				x.sort(ties, next)
			}
		}
	}
}

// advance loads the next chunks of entries that tie at p, if there are any.
func (x *radix) advance(ties []entry, p position) (next position, more bool) {
	switch {
	case len(ties) > len(x.spare) && x.ctx.Err() != nil:
		return p, false
	case byte(ties[0].chunk) == goesOn:
		p.depth += chunkBytes
	case p.inRest:
		return p, false
	default:
		p = position{inRest: true}
	}
	p.depth += x.sharedPrefix(ties, p)
	for i := range ties {
		if i%touchedRows == 0 {
			x.touch(ties[i:], p.depth+16)
		}
		ties[i].chunk = chunk(x.field(ties[i], p))
	}
	return p, true
}

// sharedPrefix is how many bytes all rows have alike at p, or 0 if they are few.
func (x *radix) sharedPrefix(ties []entry, p position) int {
	shared := x.field(ties[0], p)
	shared = shared[:min(len(shared), maxSkip)]
	for i := range ties {
		if len(shared) < chunkBytes {
			return 0
		}
		if i%touchedRows == 0 {
			x.touch(ties[i:], p.depth+16)
		}
		shared = shared[:commonPrefix(shared, x.field(ties[i], p))]
	}
	return len(shared)
}

// touch brings the first bytes of the next rows, up to 128, into the cache. Go
// has no prefetch, but loads that do not depend on each other overlap.
func (x *radix) touch(entries []entry, bytes int) {
	var sum byte
	rows := x.rows
	for _, e := range entries[:min(len(entries), touchedRows)] {
		last := min(e.at+min(bytes, 128), len(rows)-1)
		sum += rows[e.at] + rows[(e.at+last)/2] + rows[last]
	}
	x.touched += sum
}

// byChunk sorts by the highest eight bits in which chunks differ, and so on down.
func (x *radix) byChunk(entries []entry) {
	if len(entries) <= fewEntries {
		insertionSort(entries)
		return
	}
	var differ uint64
	for _, e := range entries {
		differ |= e.chunk ^ entries[0].chunk
	}
	if differ == 0 {
		return
	}
	shift := uint(max(bits.Len64(differ)-8, 0)) & 63
	var next, ends [256]int
	for _, e := range entries {
		ends[byte(e.chunk>>shift)]++
	}
	sum := 0
	for digit, n := range &ends {
		next[digit] = sum
		sum += n
		ends[digit] = sum
	}
	switch {
	case len(entries) <= len(x.spare):
		spare := x.spare[:copy(x.spare, entries)]
		for _, e := range spare {
			digit := byte(e.chunk >> shift)
			entries[next[digit]] = e
			next[digit]++
		}
	case x.ctx.Err() != nil:
		return
	default:
		permute(entries, shift, &next, &ends)
	}
	start := 0
	for _, end := range &ends {
		if end-start > 1 && shift > 0 {
			x.byChunk(entries[start:end])
		}
		start = end
	}
}

// permute moves each entry into its digit's range, in place. It sweeps over
// what is unsettled rather than follow cycles, so no swap waits for the last.
func permute(entries []entry, shift uint, next, ends *[256]int) {
	for settled := false; !settled; {
		settled = true
		for bucket, end := range ends {
			for i := next[bucket]; i < end; i++ {
				digit := byte(entries[i].chunk >> (shift & 63))
				to := next[digit]
				next[digit]++
				entries[i], entries[to] = entries[to], entries[i]
				settled = false
			}
		}
	}
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].chunk > e.chunk; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}
