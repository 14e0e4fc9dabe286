package shm

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/streamtest"
)

func lenderOf(e *streamtest.End) streams.Lender { return e.Sender.(streams.Lender) }

// lendAll takes every free buffer, and fills each with its number.
func lendAll(e *streamtest.End) (frames [][]byte) {
	for {
		frame := lenderOf(e).Lend(1<<20 - len(frames))
		if frame == nil {
			return frames
		}
		copy(frame, lentContent(len(frames)))
		frames = append(frames, frame)
	}
}

func lentContent(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 1<<20-i) }

func TestLentFramesHoldUntilTheyAreReclaimed(t *testing.T) {
	dir := t.TempDir()
	ends := connect(t, dir, oneHost(2))
	frames := lendAll(ends[0])
	if len(frames) != 2*buffersPerRank {
		t.Fatalf("%d buffers were lent", len(frames))
	}
	for i := range frames {
		err := ends[0].Send(1, frames[i])
		if err == nil {
			_, frames[i], err = ends[1].Receive()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if n := len(lendAll(ends[0])) + len(lendAll(ends[1])); n > 0 {
		t.Errorf("%d buffers were lent while their frames were being read", n)
	}
	if err := errors.Join(ends[0].Close(), ends[1].Close()); err != nil {
		t.Error(err)
	}
	for i, frame := range frames {
		if !bytes.Equal(frame, lentContent(i)) || !lenderOf(ends[1]).Reclaim(frame) {
			t.Errorf("frame %d has changed, or was not reclaimed", i)
		}
	}
	if lenderOf(ends[1]).Lend(1<<20) != nil {
		t.Error("a buffer was lent after Close")
	}
	wantNoTrace(t, dir)
}

func TestBuffersComeBackHoweverASendEnds(t *testing.T) {
	dir := t.TempDir()
	ends := connect(t, dir, oneHost(3))
	_ = ends[2].Close()
	frames := lendAll(ends[0])
	wantError(t, ends[0].Send(7, frames[0]), "not a peer")
	if err := errors.Join(ends[0].Send(2, frames[1]), ends[0].Send(1, frames[2])); err != nil {
		t.Fatal(err)
	}
	_, arrived, _ := ends[1].Receive()
	if !lenderOf(ends[1]).Reclaim(arrived) || lenderOf(ends[1]).Reclaim(make([]byte, 1<<20)) {
		t.Error("Reclaim does not know its own frames from others")
	}
	again := lendAll(ends[0])
	if len(again) != 3 {
		t.Errorf("%d of 3 buffers came back", len(again))
	}
	_, _ = ends[0].Close(), ends[1].Close()
	for _, frame := range append(again, frames[3:]...) {
		wantError(t, ends[0].Send(1, frame), "closed")
	}
	wantNoTrace(t, dir)
}

func TestNothingIsLentOnceTheFileSystemIsFull(t *testing.T) {
	onTmpfs(t, "40m", func(dir string) { // a quarter holds two inboxes and five buffers
		ends := connect(t, dir, oneHost(2))
		if os.WriteFile(dir+"/other", make([]byte, 40<<20), 0o600) == nil {
			t.Fatal("the file system is not full")
		}
		if n := len(lendAll(ends[0])); n != 0 {
			t.Errorf("%d buffers were lent", n)
		}
		allToOne(t, ends, 2, 1<<20)
		_ = os.Remove(dir + "/other")
		if n := len(lendAll(ends[0])); n != 5 {
			t.Errorf("with room again, %d buffers were lent", n)
		}
	})
}

func TestBuffersShareNoLargePage(t *testing.T) {
	defer func(real int) { pageSize = real }(pageSize)
	pageSize = 64 << 10
	ends := connect(t, t.TempDir(), oneHost(2))
	first := uintptr(unsafe.Pointer(&ends[0].Sender.(*endpoint).stock.memory[0]))
	owners := map[uintptr]int{0: -1} // the first page holds the states
	frames := lendAll(ends[0])
	for i, frame := range frames {
		start := uintptr(unsafe.Pointer(&frame[0])) - first
		for page := start >> 16; page <= (start+uintptr(cap(frame))-1)>>16; page++ {
			if other, shared := owners[page]; shared {
				t.Errorf("buffers %d and %d share page %d", other, i, page)
			}
			owners[page] = i
		}
		if err := ends[0].Send(1, frame); err != nil {
			t.Fatal(err)
		}
		if _, got, err := ends[1].Receive(); err != nil || !bytes.Equal(got, lentContent(i)) || !lenderOf(ends[1]).Reclaim(got) {
			t.Errorf("frame %d has changed, or was not reclaimed: %v", i, err)
		}
	}
	if len(frames) != 2*buffersPerRank {
		t.Errorf("%d buffers were lent", len(frames))
	}
	_, _ = ends[0].Close(), ends[1].Close()
}

func TestABufferIsReservedByOneRankOnly(t *testing.T) {
	ends := connect(t, t.TempDir(), oneHost(2))
	lenderOf(ends[0]).Reclaim(lenderOf(ends[0]).Lend(1 << 20))
	// From here on, any reservation by the second rank fails.
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	if err := unix.Dup3(int(null.Fd()), int(ends[1].Sender.(*endpoint).stock.file.Fd()), unix.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	frames := lendAll(ends[1])
	if len(frames) != 1 {
		t.Errorf("%d buffers were lent, want the one that the first rank has reserved", len(frames))
	}
	for _, frame := range frames {
		lenderOf(ends[1]).Reclaim(frame)
	}
}
