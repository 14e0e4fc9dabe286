package codec

import (
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/watershed-hpc/watershed/streams"
)

// zstdWindow is near the size of a frame. The library's default would cost
// every encoder several megabytes.
const zstdWindow = 256 << 10

type zstdOptions struct {
	Level int `option:"level" doc:"From 1 to 22, as for the zstd command. There are four steps, which start at 1, 3, 6 and 10."`
}

func init() {
	streams.Register(streams.Codecs, "zstd", "Compresses frames with Zstandard, for a slow network or disk.",
		zstdOptions{Level: 1}, func(o zstdOptions) (streams.Codec, error) {
			return zstdCodec{zstd.EncoderLevelFromZstd(o.Level)}, checkLevel(o.Level, 22)
		})
}

// The library's own pools would hold one coder for each core of the host, on
// every rank. These hold as many as are in use, for all streams together.
var (
	zstdEncoders [zstd.SpeedBestCompression + 1]sync.Pool
	zstdDecoders sync.Pool
)

type zstdCodec struct{ level zstd.EncoderLevel }

func (c zstdCodec) Encode(dst, frame []byte) (_ []byte, err error) {
	e, ok := zstdEncoders[c.level].Get().(*zstd.Encoder)
	if !ok {
		e, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(c.level), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(zstdWindow), zstd.WithLowerEncoderMem(true))
		if err != nil {
			return nil, err
		}
	}
	defer zstdEncoders[c.level].Put(e)
	return e.EncodeAll(frame, dst), nil
}

func (zstdCodec) Decode(frame, encoded []byte) (err error) {
	d, ok := zstdDecoders.Get().(*zstd.Decoder)
	if !ok {
		d, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
	}
	defer zstdDecoders.Put(d)
	out, err := d.DecodeAll(encoded, frame[:0:len(frame)])
	if err != nil {
		return damaged("zstd", err)
	}
	if len(out) != len(frame) {
		return wrongLength("zstd", len(frame))
	}
	if len(out) > 0 && &out[0] != &frame[0] { // the library is free to move it
		copy(frame, out)
	}
	return nil
}
