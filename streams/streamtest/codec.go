package streamtest

import (
	"bytes"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/watershed-hpc/watershed/streams"
)

// Codec checks that a codec gives back every frame, from many goroutines at
// once, and that it refuses input that is cut short or of the wrong length.
func Codec(t *testing.T, codec streams.Codec) {
	var text []byte
	for i := 0; len(text) < maxFrame; i++ {
		text = fmt.Appendf(text, "key %d\t%d\n", i*i%1009, i)
	}
	small := [][]byte{{}, {0}, text[:100], text[:4<<10], noise()[:1000], text[:64<<10+1], make([]byte, 256<<10)}
	t.Run("round trips", func(t *testing.T) {
		for _, frame := range append(small, text, noise()[:1<<20]) {
			if _, err := roundTrip(codec, frame); err != nil {
				t.Error(err)
			}
		}
	})
	t.Run("many goroutines", func(t *testing.T) {
		var users errgroup.Group
		for i := range 4 * len(small) {
			users.Go(func() error {
				_, err := roundTrip(codec, small[i%len(small)])
				return err
			})
		}
		if err := users.Wait(); err != nil {
			t.Error(err)
		}
	})
	t.Run("bad input", func(t *testing.T) {
		for _, frame := range [][]byte{{7}, text[:300], noise()[:100]} {
			if err := badInput(codec, frame); err != nil {
				t.Errorf("a frame of %d bytes: %v", len(frame), err)
			}
		}
	})
}

func roundTrip(codec streams.Codec, frame []byte) (encoded []byte, err error) {
	const header = "header"
	given := bytes.Clone(frame)
	if encoded, err = codec.Encode([]byte(header), given); err != nil {
		return nil, fmt.Errorf("encoding %d bytes: %w", len(frame), err)
	}
	encoded, kept := bytes.CutPrefix(encoded, []byte(header))
	if !kept || !bytes.Equal(given, frame) {
		return nil, fmt.Errorf("encoding %d bytes changed them, or what dst held", len(frame))
	}
	spoil(given)
	if err := codec.Decode(given, encoded); err != nil {
		return nil, fmt.Errorf("decoding %d bytes: %w", len(frame), err)
	}
	if !bytes.Equal(given, frame) {
		return nil, fmt.Errorf("a frame of %d bytes came back changed", len(frame))
	}
	return encoded, nil
}

func badInput(codec streams.Codec, frame []byte) error {
	encoded, err := roundTrip(codec, frame)
	if err != nil {
		return err
	}
	for _, n := range []int{0, len(frame) - 1, len(frame) + 1} {
		room := make([]byte, len(frame)+64)
		if codec.Decode(room[:n], encoded) == nil {
			return fmt.Errorf("it was decoded as one of %d", n)
		}
		if bytes.Count(room[n:], []byte{0}) != len(room)-n {
			return fmt.Errorf("decoding it as one of %d wrote past the end", n)
		}
	}
	out := make([]byte, len(frame))
	for i := range encoded {
		if codec.Decode(out, encoded[:i:i]) == nil {
			return fmt.Errorf("it was decoded from the first %d of %d bytes", i, len(encoded))
		}
		encoded[i] ^= 0x55
		_ = codec.Decode(out, encoded) // a codec need not have a checksum, but must not panic
		encoded[i] ^= 0x55
	}
	_, err = roundTrip(codec, frame) // failures must leave it usable
	return err
}
