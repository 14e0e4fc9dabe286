package codec_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/watershed-hpc/watershed/streams"
	_ "github.com/watershed-hpc/watershed/streams/codec"
	"github.com/watershed-hpc/watershed/streams/streamtest"
)

var highest = map[string]int{"zstd": 22, "s2": 3, "gzip": 9}

func build(t testing.TB, name string, level int) (streams.Codec, []streams.OptionError) {
	entry, err := streams.Codecs.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return entry.Build(map[string]any{"level": level})
}

func eachCodec[T interface {
	testing.TB
	Run(string, func(T)) bool
}](t T, test func(T, streams.Codec)) {
	for _, name := range streams.Codecs.Names() {
		codec, _ := build(t, name, 1)
		t.Run(name, func(t T) { test(t, codec) })
	}
}

func text(size int) (frame []byte) {
	for i := 0; len(frame) < size; i++ {
		frame = fmt.Appendf(frame, "word%d\t%d\n", i*i%499, i%13)
	}
	return frame[:size]
}

func encode(t testing.TB, codec streams.Codec, frame []byte) []byte {
	encoded, err := codec.Encode(nil, frame)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestConformance(t *testing.T) { eachCodec(t, streamtest.Codec) }

func TestLevels(t *testing.T) {
	frame := text(64 << 10)
	for name, top := range highest {
		var sizes []int
		for level := 1; level <= top; level++ {
			codec, problems := build(t, name, level)
			if problems != nil {
				t.Fatalf("%s level %d: %v", name, level, problems)
			}
			encoded, got := encode(t, codec, frame), make([]byte, len(frame))
			if err := codec.Decode(got, encoded); err != nil || !bytes.Equal(got, frame) {
				t.Errorf("%s level %d does not round-trip: %v", name, level, err)
			}
			sizes = append(sizes, len(encoded))
		}
		if sizes[0] > len(frame)/2 || sizes[top-1] >= sizes[0] {
			t.Errorf("%s makes %d bytes into %v, by level", name, len(frame), sizes)
		}
		for _, level := range []int{-1, 0, top + 1} {
			_, problems := build(t, name, level)
			if got, want := fmt.Sprint(problems), fmt.Sprintf("[level: want 1 to %d, not %d]", top, level); got != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
		}
	}
}

func TestDamageNeverGivesOtherBytes(t *testing.T) {
	eachCodec(t, func(t *testing.T, codec streams.Codec) {
		frame := text(2000)
		encoded, got := encode(t, codec, frame), make([]byte, len(frame))
		for bit := range 8 * len(encoded) {
			encoded[bit/8] ^= 1 << (bit % 8)
			if err := codec.Decode(got, encoded); err == nil && !bytes.Equal(got, frame) || errors.Is(err, io.EOF) {
				t.Fatalf("with bit %d flipped: %v", bit, err)
			}
			encoded[bit/8] ^= 1 << (bit % 8)
		}
		for _, bad := range [][]byte{nil, append(slices.Clone(encoded), 0), slices.Repeat(encoded, 2)} {
			if err := codec.Decode(got, bad); err == nil || errors.Is(err, io.EOF) {
				t.Errorf("%d bytes in place of %d: %v", len(bad), len(encoded), err)
			}
		}
	})
}

func TestClaimedSizeIsNotAllocated(t *testing.T) {
	block := binary.AppendUvarint(nil, math.MaxInt32)
	for name, encoded := range map[string][]byte{
		"s2":   binary.LittleEndian.AppendUint32(block, crc32.Checksum(block, crc32.MakeTable(crc32.Castagnoli))),
		"zstd": {0x28, 0xB5, 0x2F, 0xFD, 0x80, 0, 0xFF, 0xFF, 0xFF, 0x7F, 1, 0, 0},
	} {
		codec, _ := build(t, name, 1)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := codec.Decode(make([]byte, 10), encoded)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; err == nil || took > 1<<20 {
			t.Errorf("%s took %d bytes and gave %v", name, took, err)
		}
	}
}

func TestGzipIsStandard(t *testing.T) {
	codec, _ := build(t, "gzip", 1)
	r, err := gzip.NewReader(bytes.NewReader(encode(t, codec, text(5000))))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, text(5000)) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	eachCodec(t, func(t *testing.T, codec streams.Codec) {
		for _, size := range []int{4 << 10, 256 << 10} {
			frame := text(size)
			encoded := encode(t, codec, frame)
			// The least of several, as a pool may drop what it holds, and does under the race detector.
			least := math.Inf(1)
			for i := 0; i < 100 && least > 0; i++ {
				least = min(least, testing.AllocsPerRun(1, func() {
					encoded, _ = codec.Encode(encoded[:0], frame)
					if err := codec.Decode(frame, encoded); err != nil {
						t.Fatal(err)
					}
				}))
			}
			if least > 0 {
				t.Errorf("%v allocations for a frame of %d bytes", least, size)
			}
		}
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	eachCodec(b, func(b *testing.B, codec streams.Codec) {
		frame := text(64 << 10)
		var encoded []byte
		b.SetBytes(int64(len(frame)))
		b.ReportAllocs()
		for b.Loop() {
			encoded, _ = codec.Encode(encoded[:0], frame)
			if err := codec.Decode(frame, encoded); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func Example() {
	entry, _ := streams.Codecs.Lookup("zstd")
	zstd, _ := entry.Build(map[string]any{"level": 3})

	frame := bytes.Repeat([]byte("apples\t1\n"), 1000)
	encoded, _ := zstd.Encode(nil, frame)
	decoded := make([]byte, len(frame))
	err := zstd.Decode(decoded, encoded)
	fmt.Println(len(encoded) < 100, bytes.Equal(decoded, frame), err)
	// Output: true true <nil>
}
