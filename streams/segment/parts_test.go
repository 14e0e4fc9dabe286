package segment_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/watershed-hpc/watershed/streams/segment"
)

// With many parts the index is searched rather than read.
func TestOpenPartsGivesOnlyThoseParts(t *testing.T) {
	for _, parts := range []int{40, 20_000} {
		var file bytes.Buffer
		w := segment.NewWriter(&file)
		for i := range parts { // each even part twice
			if err := w.Append(2*i%parts, fmt.Append(nil, 2*i%parts)); err != nil {
				t.Fatal(err)
			}
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		for _, span := range [][2]int{{0, 1}, {1, 2}, {3, 9}, {5, 5}, {parts - 3, parts + 7}, {parts, parts + 1}} {
			r, err := segment.OpenParts(bytes.NewReader(file.Bytes()), int64(file.Len()), span[0], span[1])
			if err != nil {
				t.Fatal(err)
			}
			var got, want []string
			for part := span[0] + span[0]%2; part < min(span[1], parts); part += 2 {
				want = append(want, fmt.Sprint(part), fmt.Sprint(part))
			}
			for _, part := range r.Parts() {
				cursor := r.Frames(part)
				for frame, err := cursor.Next(); !errors.Is(err, io.EOF); frame, err = cursor.Next() {
					if err != nil {
						t.Fatal(err)
					}
					got = append(got, string(frame))
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("parts %v of %d: got %q, want %q", span, parts, got, want)
			}
		}
	}
}
