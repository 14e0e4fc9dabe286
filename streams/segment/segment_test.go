package segment_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/segment"
)

const maxFrame = 1 << 17

type block struct {
	Part  int
	Frame string
}

func write(t testing.TB, blocks []block) []byte {
	var file bytes.Buffer
	w := segment.NewWriter(&file)
	for _, b := range blocks {
		if err := w.Append(b.Part, []byte(b.Frame)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func scan(file []byte, limit int) (blocks []block, err error) {
	err = segment.Scan(iotest.HalfReader(bytes.NewReader(file)), limit, func(part int, frame []byte) error {
		blocks = append(blocks, block{part, string(frame)})
		return nil
	})
	return blocks, err
}

func drain(c *segment.Cursor) (frames []string, err error) {
	for {
		frame, err := c.Next()
		if errors.Is(err, io.EOF) {
			return frames, nil
		}
		if err != nil {
			return nil, err
		}
		frames = append(frames, string(frame))
	}
}

// byIndex reads every part through Open.
func byIndex(file []byte) (map[int][]string, error) {
	r, err := segment.Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	parts := map[int][]string{}
	for _, part := range r.Parts() {
		if parts[part], err = drain(r.Frames(part)); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func byPart(blocks []block) map[int][]string {
	parts := map[int][]string{}
	for _, b := range blocks {
		parts[b.Part] = append(parts[b.Part], b.Frame)
	}
	return parts
}

func wantBlocks(t *testing.T, file []byte, want []block) {
	t.Helper()
	if got, err := scan(file, maxFrame); err != nil || !slices.Equal(got, want) {
		t.Errorf("Scan: %v\n%s", err, cmp.Diff(want, got))
	}
	if got, err := byIndex(file); err != nil || !maps.EqualFunc(got, byPart(want), slices.Equal) {
		t.Errorf("Open: %v\n%s", err, cmp.Diff(byPart(want), got))
	}
}

func randomBlocks(seed uint64, n int) (blocks []block) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range n {
		size := random.IntN(1 << random.IntN(16))
		blocks = append(blocks, block{[]int{0, 0, 1, 5, 1 << 30}[random.IntN(5)], strings.Repeat(string(rune('a'+i%26)), size)})
	}
	return blocks
}

func TestRoundTrips(t *testing.T) {
	for seed := range 40 {
		blocks := randomBlocks(uint64(seed), seed)
		wantBlocks(t, write(t, blocks), blocks)
	}
}

func golden(t testing.TB) []byte {
	file, err := os.ReadFile("testdata/version1.seg")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// Users keep segments, so this file must open in every release. Never remake it.
func TestVersion1OpensForEver(t *testing.T) {
	blocks, err := scan(golden(t), maxFrame)
	if err != nil {
		t.Fatal(err)
	}
	wantBlocks(t, golden(t), blocks)
	var got []string
	for _, b := range blocks {
		var batch streams.Batch
		if err := batch.SetFrame([]byte(b.Frame)); err != nil {
			t.Fatal(err)
		}
		for i := range batch.Len() {
			got = append(got, fmt.Sprintf("part %d kind %d %v %q", b.Part, b.Frame[0], batch.Origin(i), batch.Line(i)))
		}
	}
	want := []string{
		`part 0 kind 1 {0 0} "apples\t3"`, `part 0 kind 1 {0 0} "bare"`, `part 0 kind 1 {0 0} "empty\t"`,
		`part 0 kind 1 {0 0} "` + strings.Repeat("k", 130) + `\t\n\xff"`,
		`part 7 kind 2 {2 300} "pears\t5"`, `part 7 kind 2 {3 0} "plums"`,
		`part 0 kind 3 {1 100} "one\t1"`, `part 0 kind 3 {1 107} "two"`, `part 0 kind 3 {1 111} "last"`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !bytes.Equal(write(t, blocks), golden(t)) {
		t.Error("the same frames are now written differently: that needs a new version")
	}
}

func wantRefused(t *testing.T, what string, file []byte, want string) {
	t.Helper()
	_, scanned := scan(file, maxFrame)
	_, opened := byIndex(file)
	for how, err := range map[string]error{"Scan": scanned, "Open": opened} {
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, segment.ErrDamaged) != (want == damaged) {
			t.Errorf("%s: %s gave %v", what, how, err)
		}
	}
}

const damaged = "damaged segment"

func TestEveryTruncationIsAnError(t *testing.T) {
	for _, file := range [][]byte{golden(t), write(t, nil), write(t, []block{{0, string(golden(t))}})} {
		for n := range file {
			wantRefused(t, fmt.Sprintf("%d of %d bytes", n, len(file)), file[:n], damaged)
		}
	}
}

func TestEveryFlippedBitIsAnError(t *testing.T) {
	for _, file := range [][]byte{golden(t), write(t, nil)} {
		for bit := range 8 * len(file) {
			want := damaged
			if bit/32 == 1 {
				want = "is not known to this version"
			}
			file[bit/8] ^= 1 << (bit % 8)
			wantRefused(t, fmt.Sprintf("byte %d", bit/8), file, want)
			file[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestBytesAfterTheEndAreAnError(t *testing.T) {
	wantRefused(t, "one more byte", append(golden(t), '\n'), damaged)
	wantRefused(t, "two of one length", append(write(t, []block{{0, "one"}}), write(t, []block{{0, "two"}})...), damaged)
}

func TestScanLimitsFramesButNotTheIndex(t *testing.T) {
	file := write(t, slices.Repeat([]block{{0, "four"}, {1, "four"}}, 5000))
	if blocks, err := scan(file, 4); err != nil || len(blocks) != 10_000 {
		t.Errorf("got %d frames, %v", len(blocks), err)
	}
	var size *streams.SizeError
	if _, err := scan(file, 3); !errors.As(err, &size) || size.Limit != 3 || errors.Is(err, segment.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsOfOthersArePassedOn(t *testing.T) {
	cause := errors.New("the cause")
	pass := func(int, []byte) error { return nil }
	for n := range golden(t) {
		failing := io.MultiReader(bytes.NewReader(golden(t)[:n]), iotest.ErrReader(cause))
		if err := segment.Scan(failing, maxFrame, pass); !errors.Is(err, cause) || errors.Is(err, segment.ErrDamaged) {
			t.Fatalf("a read that fails after %d bytes gave %v", n, err)
		}
	}
	if err := segment.Scan(bytes.NewReader(golden(t)), maxFrame, func(int, []byte) error { return cause }); !errors.Is(err, cause) {
		t.Errorf("a failing callback gave %v", err)
	}
	r, pipe := io.Pipe()
	_ = r.CloseWithError(cause)
	w := segment.NewWriter(pipe)
	_ = w.Append(0, []byte("only buffered"))
	if err := w.Close(); !errors.Is(err, cause) {
		t.Errorf("a failing write gave %v", err)
	}
}

func TestImpossibleParts(t *testing.T) {
	for _, part := range []int{-1, 1<<32 - 1, 1 << 32} {
		if segment.NewWriter(io.Discard).Append(part, nil) == nil {
			t.Errorf("part %d was accepted", part)
		}
	}
}

func TestSpillIsReadWhileItGrowsAndHasNoName(t *testing.T) {
	dir := t.TempDir()
	spill, err := segment.NewSpill(dir)
	if err != nil {
		t.Fatal(err)
	}
	blocks, size := randomBlocks(1, 60), int64(8)
	var cursors []*segment.Cursor
	for _, b := range blocks {
		appended := spill.Append(b.Part, []byte(b.Frame))
		c, err := spill.Frames(b.Part)
		if err := errors.Join(appended, err); err != nil {
			t.Fatal(err)
		}
		cursors, size = append(cursors, c), size+12+int64(len(b.Frame))
	}
	for i, c := range cursors { // each sees what its part held then
		if got, err := drain(c); err != nil || !slices.Equal(got, byPart(blocks[:i+1])[blocks[i].Part]) {
			t.Errorf("cursor %d gave %d frames, %v", i, len(got), err)
		}
	}
	if !slices.Equal(spill.Parts(), []int{0, 1, 5, 1 << 30}) || spill.Size() != size {
		t.Errorf("parts %v and %d bytes, want %d", spill.Parts(), spill.Size(), size)
	}
	if names, err := os.ReadDir(dir); err != nil || len(names) > 0 {
		t.Errorf("the folder holds %v (%v)", names, err)
	}
	if err := spill.Close(); err != nil {
		t.Error(err)
	}
}

func TestSpillNamesItsFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "none")
	_, err := segment.NewSpill(dir)
	if !errors.Is(err, syscall.ENOENT) || !strings.HasPrefix(err.Error(), "cannot spill to "+dir+": no such file or directory (choose") {
		t.Errorf("got %v", err)
	}
}

// Any bytes are refused, or frames that survive another trip; and any frames survive one.
func FuzzSegment(f *testing.F) {
	for _, seed := range [][]byte{nil, golden(f), golden(f)[:50], write(f, nil), write(f, []block{{3, ""}})} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := byIndex(file); errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a bare %v", err)
		}
		if blocks, err := scan(file, maxFrame); err == nil {
			wantBlocks(t, write(t, blocks), blocks)
		}
		var blocks []block
		for frame := range slices.Chunk(file, 40) {
			blocks = append(blocks, block{int(frame[0] % 4), string(frame[1:])})
		}
		wantBlocks(t, write(t, blocks), blocks)
	})
}

func Example() {
	var file bytes.Buffer
	w := segment.NewWriter(&file)
	if err := errors.Join(w.Append(2, []byte("pears")), w.Append(0, []byte("apples")), w.Close()); err != nil {
		panic(err)
	}
	r, err := segment.Open(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		panic(err)
	}
	frame, err := r.Frames(2).Next()
	fmt.Println(r.Parts(), string(frame), err)
	// Output: [0 2] pears <nil>
}
