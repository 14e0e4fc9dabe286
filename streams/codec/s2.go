package codec

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/watershed-hpc/watershed/streams"
)

type s2Options struct {
	Level int `option:"level" doc:"From 1, the fastest, to 3, the smallest."`
}

func init() {
	levels := []s2Codec{s2.Encode, s2.EncodeBetter, s2.EncodeBest}
	streams.Register(streams.Codecs, "s2", "Compresses frames with S2, which takes the least time and saves the least.",
		s2Options{Level: 1}, func(o s2Options) (streams.Codec, error) {
			if err := checkLevel(o.Level, len(levels)); err != nil {
				return nil, err
			}
			return levels[o.Level-1], nil
		})
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An s2Codec writes one block and, as a block has no checksum, its CRC-32C.
type s2Codec func(dst, src []byte) []byte

func (encode s2Codec) Encode(dst, frame []byte) ([]byte, error) {
	room := s2.MaxEncodedLen(len(frame))
	if room < 0 {
		return nil, s2.ErrTooLarge
	}
	dst = slices.Grow(dst, room+crc32.Size)
	block := encode(dst[len(dst):len(dst)+room], frame)
	return binary.LittleEndian.AppendUint32(dst[:len(dst)+len(block)], crc32.Checksum(block, castagnoli)), nil
}

func (s2Codec) Decode(frame, encoded []byte) error {
	end := len(encoded) - crc32.Size
	if end < 0 || crc32.Checksum(encoded[:end], castagnoli) != binary.LittleEndian.Uint32(encoded[end:]) {
		return damaged("s2", errors.New("its checksum does not match"))
	}
	// Decode would allocate whatever the block claims.
	if n, err := s2.DecodedLen(encoded[:end]); err != nil || n != len(frame) {
		return wrongLength("s2", len(frame))
	}
	if _, err := s2.Decode(frame[:len(frame):len(frame)], encoded[:end]); err != nil {
		return damaged("s2", err)
	}
	return nil
}
