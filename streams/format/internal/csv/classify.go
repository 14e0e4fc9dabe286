package csv

import "encoding/binary"

// A block describes 64 bytes with a bit for each.
type block struct {
	separators uint64
	stops      uint64 // line ends, quotes, and what must be escaped
}

// classifyPortable fills blocks from the 64 bytes of data that each stands for.
func classifyPortable(blocks []block, data []byte, separator, quote byte) {
	const ones = 0x0101010101010101
	for i := range blocks {
		var b block
		for at := 0; at < 64; at += 8 {
			w := binary.LittleEndian.Uint64(data[64*i+at:])
			others := nonZero(w^ones*'\n') & nonZero(w^ones*'\r') & nonZero(w^ones*'\t') &
				nonZero(w^ones*'\\') & nonZero(w^ones*uint64(quote))
			b.separators |= gather(^nonZero(w^ones*uint64(separator))) << at
			b.stops |= gather(^others) << at
		}
		blocks[i] = block{b.separators, b.stops &^ b.separators}
	}
}

// nonZero sets the top bit of each byte that is not zero; other bits are noise.
func nonZero(w uint64) uint64 {
	const low = 0x7f7f7f7f7f7f7f7f
	return (w&low + low) | w
}

// gather packs the top bits of eight bytes into one.
func gather(w uint64) uint64 { return (w & 0x8080808080808080) * 0x0002040810204081 >> 56 }
