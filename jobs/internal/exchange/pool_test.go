package exchange

import (
	"bytes"
	"testing"
)

func TestFramesInHugePagesDoNotOverlap(t *testing.T) {
	p := NewPool(2 * hugeShare * hugeBlock)
	var frames [][]byte
	for i := range 3 * hugeBlock >> hugeClass { // more than the blocks hold
		frame := p.Get(1<<hugeClass + slack)
		copy(frame[:cap(frame)], bytes.Repeat([]byte{byte(i)}, cap(frame)))
		frames = append(frames, frame)
	}
	for i, frame := range frames {
		if bytes.Count(frame, []byte{byte(i)}) != len(frame) {
			t.Errorf("frame %d was overwritten", i)
		}
	}
	if p.huge != 0 || p.spare != 2*hugeShare*hugeBlock {
		t.Errorf("%d blocks were not made, and an empty pool has room for %d bytes", p.huge, p.spare)
	}
}
