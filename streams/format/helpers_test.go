package format

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/files"
)

func save(t testing.TB, name, content string) files.File {
	t.Helper()
	return saveAs(t, filepath.Join(t.TempDir(), name), content)
}

func saveAs(t testing.TB, path, content string) files.File {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o600))
	info, err := os.Stat(path)
	must(t, err)
	return files.File{Path: path, Size: info.Size(), Modified: info.ModTime()}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("-want +got:\n%.2000s", diff)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// A result is all that came of reading.
type result struct {
	Lines, Keys []string
	Offsets     []int64
	Bad         []string // offset:raw
	causes      []string
	warnings    []string
	forgets     bool // each split must find its first row for itself
}

func (r *result) warn(message string) { r.warnings = append(r.warnings, message) }

func (r *result) reader(o ReadOptions, limit int) *Reader {
	return &Reader{Options: o, MaxRecord: limit, Warn: r.warn, Bad: func(at streams.Origin, raw []byte, cause error) error {
		r.Bad, r.causes = append(r.Bad, fmt.Sprintf("%d:%s", at.Offset, raw)), append(r.causes, cause.Error())
		return nil
	}}
}

func (r *result) writer() *streams.Writer {
	return streams.NewWriter(1<<30, func(b *streams.Batch) error {
		for i, record := range b.All() {
			if b.Origin(i).File == 0 {
				return fmt.Errorf("record %q has no origin", b.Line(i))
			}
			r.Lines, r.Keys = append(r.Lines, string(b.Line(i))), append(r.Keys, string(record.Key))
			r.Offsets = append(r.Offsets, b.Origin(i).Offset)
		}
		return nil
	})
}

// inspect gives sources as another rank gets them.
func (r *result) inspect(t testing.TB, o ReadOptions, list ...files.File) ([]Source, error) {
	t.Helper()
	equal(t, len(o.Check()), 0)
	sources, err := Inspect(t.Context(), list, o, r.warn)
	if err != nil {
		return nil, err
	}
	for i := range sources {
		sources[i].Number = i + 1
	}
	var wire bytes.Buffer
	var received []Source
	must(t, gob.NewEncoder(&wire).Encode(sources))
	must(t, gob.NewDecoder(&wire).Decode(&received))
	return received, nil
}

// readCut reads src in the splits that ascending cuts make.
func (r *result) readCut(t testing.TB, reader *Reader, src Source, cuts ...int64) error {
	start, out := int64(0), r.writer()
	for _, end := range cuts {
		if end > start && end < src.Size && !src.Whole {
			if err := reader.Read(t.Context(), src, start, end, out); err != nil {
				return err
			}
			if start = end; r.forgets {
				reader.between = stretch{}
			}
		}
	}
	return reader.Read(t.Context(), src, start, src.Size, out)
}

func read(t testing.TB, o ReadOptions, list ...files.File) (*result, error) {
	t.Helper()
	r := &result{}
	sources, err := r.inspect(t, o, list...)
	reader := r.reader(o, 0)
	for i := 0; err == nil && i < len(sources); i++ {
		err = r.readCut(t, reader, sources[i])
	}
	return r, err
}

func mustRead(t testing.TB, o ReadOptions, list ...files.File) *result {
	t.Helper()
	r, err := read(t, o, list...)
	must(t, err)
	return r
}

func (r *result) same(t testing.TB, want *result) {
	t.Helper()
	if !slices.Equal(r.Lines, want.Lines) || !slices.Equal(r.Offsets, want.Offsets) || !slices.Equal(r.Bad, want.Bad) {
		equal(t, []any{r.Lines, r.Offsets, r.Bad}, []any{want.Lines, want.Offsets, want.Bad})
	}
}

// sameAtEveryCut reads f cut once at each offset, and cut at all of them.
func sameAtEveryCut(t testing.TB, o ReadOptions, f files.File, want *result) {
	t.Helper()
	got := &result{}
	sources, err := got.inspect(t, o, f)
	must(t, err)
	reader := got.reader(o, 0)
	check := func(cuts ...int64) {
		t.Helper()
		for _, forgets := range []bool{true, false} {
			*got = result{forgets: forgets}
			must(t, got.readCut(t, reader, sources[0], cuts...))
			got.same(t, want)
		}
	}
	var all []int64
	for cut := range f.Size + 1 {
		if all = append(all, cut); cut == 0 || !sources[0].Whole {
			check(cut)
		}
	}
	check(all...)
}

// A sample is a file with the options to read it, and what must come of that.
type sample struct {
	name, content string
	o             ReadOptions
	want          []string
	warning       string // a part of the only one
	refusal       string // a part of the error
	bad           string // a part of the cause of the only bad record
}

func checkSamples(t *testing.T, format string, samples []sample) {
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			s.o.Format = format
			f := save(t, "input", s.content)
			r, err := read(t, s.o, f)
			if s.refusal != "" {
				wantError(t, err, f.Path, s.refusal)
				return
			}
			must(t, err)
			equal(t, r.Lines, s.want)
			onlyOne(t, r.warnings, s.warning)
			onlyOne(t, r.causes, s.bad)
			sameAtEveryCut(t, s.o, f, r)
		})
	}
}

func onlyOne(t testing.TB, messages []string, part string) {
	t.Helper()
	if part == "" && len(messages) > 0 || part != "" && (len(messages) != 1 || !strings.Contains(messages[0], part)) {
		t.Fatalf("got the messages %q, want only %q", messages, part)
	}
}

func write(t testing.TB, o WriteOptions, header bool, lines ...string) string {
	t.Helper()
	var file strings.Builder
	w, err := NewWriter(&file, o, header)
	must(t, err)
	out := streams.NewWriter(1<<30, w.Write)
	for _, line := range lines {
		must(t, out.EmitLine([]byte(line)))
	}
	must(t, out.Flush())
	must(t, w.Close())
	return file.String()
}
