package exchange

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/watershed-hpc/watershed/streams"
)

// MaxFrame is the longest frame that a job can send, given its largest record.
// It leaves room for a block of other lines round that record, and for codecs
// that fail to compress.
func MaxFrame(maxRecord int) int { return maxRecord + maxRecord/4 + 8<<20 }

// encode passes a frame through the codecs, and takes it over. Each layer
// starts with the length of what it holds, so that the limit on decoded frames
// is kept here, before any codec allocates.
func (h *Hub) encode(codecs []streams.Codec, frame []byte) ([]byte, error) {
	for _, codec := range codecs {
		room := h.Pool.Get(len(frame) + len(frame)/4 + 256)
		encoded, err := codec.Encode(binary.AppendUvarint(room[:0], uint64(len(frame))), frame)
		if err != nil {
			return nil, fmt.Errorf("cannot encode a frame: %w", err)
		}
		h.Pool.Put(frame)
		frame = h.Pool.clone(encoded) // credit counts length, so keep no more room than that
		h.Pool.Put(room)
	}
	if len(frame)+labelLen > h.MaxFrame {
		return nil, h.tooLong(uint64(len(frame)))
	}
	return frame, nil
}

func (h *Hub) decode(codecs []streams.Codec, frame []byte) ([]byte, error) {
	for i := len(codecs) - 1; i >= 0; i-- {
		length, n := binary.Uvarint(frame)
		if n <= 0 {
			return nil, errors.New("cannot decode a frame: it has no length")
		}
		if length > uint64(h.MaxFrame) {
			return nil, h.tooLong(length)
		}
		decoded := h.Pool.Get(int(length))
		if err := codecs[i].Decode(decoded, frame[n:]); err != nil {
			return nil, fmt.Errorf("cannot decode a frame: %w", err)
		}
		h.Pool.Put(frame)
		frame = decoded
	}
	return frame, nil
}

func (h *Hub) tooLong(length uint64) error {
	return fmt.Errorf("a frame of %d bytes is larger than the limit of %s (raise it with --max-record)", length, streams.Size(h.MaxFrame))
}
