package streams

import (
	"bytes"
	"slices"
)

// findFeeds notes base plus the place of each LF in data, which is whole blocks
// of 64 bytes, and returns their number. out must be longer than data by 4. It is
// nil unless the processor has a vector form.
var findFeeds func(out []uint32, data []byte, base uint32) int

// appendLineEnds appends the place of each LF, and the end of a last line that has none.
func appendLineEnds(ends []uint32, data []byte) []uint32 {
	const block, stretch = 64, 2 << 10
	at := 0
	for findFeeds != nil && len(data)-at >= block {
		n := min(len(data)-at, stretch) / block * block
		ends = slices.Grow(ends, n+4)
		ends = ends[:len(ends)+findFeeds(ends[len(ends):cap(ends)], data[at:at+n], uint32(at))]
		at += n
	}
	for {
		i := bytes.IndexByte(data[at:], '\n')
		if i < 0 {
			break
		}
		ends, at = append(ends, uint32(at+i)), at+i+1
	}
	if len(data) > 0 && data[len(data)-1] != '\n' {
		ends = append(ends, uint32(len(data)))
	}
	return ends
}

func (b *Batch) indexText() {
	data := b.data
	ends := appendLineEnds(b.own.ends[:0], data)
	keys := slices.Grow(b.own.keys[:0], len(ends))[:len(ends)]
	at, tab := 0, -1 // the next tab: text without any is searched only once
	for n, feed := range ends {
		end := int(feed)
		if end > at && end < len(data) && data[end-1] == '\r' {
			end--
		}
		if tab < at {
			tab = len(data)
			if i := bytes.IndexByte(data[at:], '\t'); i >= 0 {
				tab = at + i
			}
		}
		keys[n], ends[n] = Span{uint32(at), uint32(min(tab, end))}, uint32(end)
		at = int(feed) + 1
	}
	b.setIndex(keys, ends)
}
