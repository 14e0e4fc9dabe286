package codec

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/watershed-hpc/watershed/streams"
)

type gzipOptions struct {
	Level int `option:"level" doc:"From 1, the fastest, to 9, the smallest."`
}

func init() {
	streams.Register(streams.Codecs, "gzip", "Compresses frames with gzip. zstd is usually faster.",
		gzipOptions{Level: 1}, func(o gzipOptions) (streams.Codec, error) {
			return gzipCodec{o.Level}, checkLevel(o.Level, gzip.BestCompression)
		})
}

var (
	gzipEncoders [gzip.BestCompression + 1]sync.Pool
	gzipDecoders = sync.Pool{New: func() any { return new(gzipDecoder) }}
)

type gzipCodec struct{ level int }

type gzipEncoder struct {
	w   *gzip.Writer
	out []byte
}

func (e *gzipEncoder) Write(p []byte) (int, error) {
	e.out = append(e.out, p...)
	return len(p), nil
}

func (c gzipCodec) Encode(dst, frame []byte) (_ []byte, err error) {
	e, ok := gzipEncoders[c.level].Get().(*gzipEncoder)
	if !ok {
		e = new(gzipEncoder)
		if e.w, err = gzip.NewWriterLevel(e, c.level); err != nil {
			return nil, err
		}
	}
	defer gzipEncoders[c.level].Put(e)
	e.out = dst
	e.w.Reset(e)
	if _, err = e.w.Write(frame); err == nil {
		err = e.w.Close()
	}
	dst, e.out = e.out, nil
	return dst, err
}

type gzipDecoder struct {
	r     gzip.Reader
	in    bytes.Reader
	extra [1]byte
}

func (gzipCodec) Decode(frame, encoded []byte) error {
	d := gzipDecoders.Get().(*gzipDecoder)
	defer gzipDecoders.Put(d)
	d.in.Reset(encoded)
	defer d.in.Reset(nil)
	err := d.r.Reset(&d.in)
	if err == nil {
		_, err = io.ReadFull(&d.r, frame)
	}
	if errors.Is(err, io.EOF) { // which a caller could take for the end of its own input
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return damaged("gzip", err)
	}
	// The checksum is compared only on reaching the end.
	switch n, err := io.ReadFull(&d.r, d.extra[:]); {
	case n > 0:
		return wrongLength("gzip", len(frame))
	case !errors.Is(err, io.EOF):
		return damaged("gzip", err)
	}
	return nil
}
