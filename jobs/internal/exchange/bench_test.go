package exchange

import (
	"encoding/binary"
	"testing"

	"github.com/watershed-hpc/watershed/streams"
)

// BenchmarkSmallRecords is all the work that a labeled stream does for a record
// of 16 bytes, at both ends, without a transport.
func BenchmarkSmallRecords(b *testing.B) {
	entry, _ := streams.Policies.Lookup("labeled")
	labeled, _ := entry.Build(nil)
	hub := NewHub(Config{Hosts: []string{"here"}, Pool: NewPool(8 << 20), MaxFrame: 1 << 20},
		[]Link{{Producers: []int{0}, Consumers: []int{0, 0}, Policy: labeled, Frame: 256 << 10, Buffer: 8 << 20}})
	outlet := hub.NewOutlet(b.Context(), 0, 0)
	var arrived streams.Batch
	outlet.deliver = func(_ int, frame []byte) error {
		defer hub.Pool.Put(frame)
		return arrived.SetFrame(frame)
	}
	w := streams.NewWriter(1<<20, outlet.Write)
	var record [16]byte
	for i := uint64(0); b.Loop(); i++ {
		binary.LittleEndian.PutUint64(record[:], i)
		if err := w.Emit(record[:8], record[8:]); err != nil {
			b.Fatal(err)
		}
	}
}
