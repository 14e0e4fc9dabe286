package format

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/files"
)

// randomText makes a file from lines, and so knows what reading must give.
func randomText(rng *rand.Rand, lines, longest int) (string, *result) {
	var text strings.Builder
	want := &result{}
	if rng.IntN(3) == 0 {
		text.WriteString("\ufeff")
	}
	for i := range lines {
		line := strings.Repeat([]string{"a", "\t", "\xff", "b\rc"}[rng.IntN(4)], rng.IntN(longest))
		want.Lines, want.Offsets = append(want.Lines, line), append(want.Offsets, int64(text.Len()))
		if text.WriteString(line); i < lines-1 || line == "" || rng.IntN(2) == 0 {
			text.WriteString([]string{"\n", "\r\n"}[rng.IntN(2)])
		}
	}
	return text.String(), want
}

func randomCuts(rng *rand.Rand, size int64, n int) []int64 {
	cuts := make([]int64, n)
	for i := range cuts {
		cuts[i] = rng.Int64N(size + 1)
	}
	slices.Sort(cuts)
	return cuts
}

func TestEveryLineIsReadOnceAtEveryOffset(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 150 {
		text, want := randomText(rng, rng.IntN(8), 4)
		sameAtEveryCut(t, ReadOptions{LineEnd: "lf"}, save(t, "in", text), want)
	}
}

func TestLongLinesAndTheirNumbers(t *testing.T) {
	rng, o := rand.New(rand.NewPCG(2, 2)), ReadOptions{LineEnd: "lf"}
	for _, shape := range [][2]int{{8, 600_000}, {20_000, 60}} {
		text, want := randomText(rng, shape[0], shape[1])
		got := &result{}
		sources, err := got.inspect(t, o, save(t, "in", text))
		must(t, err)
		must(t, got.readCut(t, got.reader(o, 0), sources[0], randomCuts(rng, sources[0].Size, 12)...))
		if !slices.Equal(got.Lines, want.Lines) || !slices.Equal(got.Offsets, want.Offsets) {
			t.Fatalf("got %d lines that differ from the %d written", len(got.Lines), len(want.Lines))
		}
		numbers, err := LineNumbers(t.Context(), sources[0], o, want.Offsets)
		must(t, err)
		for i, n := range numbers {
			if n != int64(i+1) {
				t.Fatalf("line %d has the number %d", i+1, n)
			}
		}
	}
}

func encode(e encoding.Encoding, text string) string {
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

var utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)

func TestTextAsItIsSaved(t *testing.T) {
	const text, russian = "Zürich\t1\r\n上海\n", "Привет мир\nкак дела\n"
	want := []string{"Zürich\t1", "上海"}
	checkSamples(t, "lines", []sample{
		{name: "empty"},
		{name: "only a mark", content: "\ufeff"},
		{name: "UTF-16LE", content: encode(utf16LE, text), want: want},
		{name: "UTF-16BE", content: encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), text), want: want},
		{name: "UTF-32", content: encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), text), want: want},
		{name: "unmarked UTF-16LE", content: encode(utf16LE, text)[2:], want: want, warning: "utf-16le"},
		{name: "unmarked UTF-16BE", content: encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), russian), want: []string{"Привет мир", "как дела"}, warning: "utf-16be"},
		{name: "unmarked UTF-32", content: encode(utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), text), want: want, warning: "utf-32be"},
		{name: "UTF-16 cut short", content: encode(utf16LE, text)[:9], refusal: "inside a character"},
		{name: "bytes like a mark", content: "\xff\xfe x\n", want: []string{"\xff\xfe x"}, warning: "set encoding"},
		{name: "zero bytes", content: "ab\x00\ncd\x00\x00\nefg\n", want: []string{"ab\x00", "cd\x00\x00", "efg"}},
		{name: "Latin-1 passes", content: "Z\xfcrich\n", want: []string{"Z\xfcrich"}},
		{name: "Latin-1 converted", content: "Z\xfcrich\n", o: ReadOptions{Encoding: "Latin-1"}, want: []string{"Zürich"}},
		{name: "a mark outranks the option", content: "\ufeffZürich\n", o: ReadOptions{Encoding: "cp1252"}, want: []string{"Zürich"}},
		{name: "CR", content: "a\rb\r\rc", want: []string{"a", "b", "", "c"}, warning: "line_end"},
		{name: "CR in UTF-16", content: encode(utf16LE, "a\rb\r"), want: []string{"a", "b"}, warning: "line_end"},
		{name: "CR and a last LF", content: "a\rb\rc\n", want: []string{"a\rb\rc"}, warning: "line_end"},
		{name: "every line end", content: "a\rb\r\nc\n", o: ReadOptions{LineEnd: "cr"}, want: []string{"a", "b", "c"}},
		{name: "accents joined", content: "e\u0301\t\\e\u0301\n", o: ReadOptions{Normalize: true}, want: []string{"\u00e9\t\\\u00e9"}},
		{name: "zip", content: "PK\x03\x04\x14\x00", refusal: "zip archive"},
		{name: "text like bzip2", content: "BZh9 is a name\n", want: []string{"BZh9 is a name"}},
		{name: "FASTQ", content: "@a\r\nAC\r\n+\r\n@!\r\n@b\nGT\n+\n!!\n\n", o: ReadOptions{RecordLines: 4}, want: []string{"@a\nAC\n+\n@!", "@b\nGT\n+\n!!"}},
		{name: "FASTQ cut short", content: "a\nb\nc\n", o: ReadOptions{RecordLines: 2}, want: []string{"a\nb"}, bad: "after 1 of a record's 2 lines"},
	})
}

func TestPaths(t *testing.T) {
	f := save(t, "in", "a\tb\n\nc")
	equal(t, mustRead(t, ReadOptions{Format: "paths"}, f).Lines, []string{f.Path})
	sameAtEveryCut(t, ReadOptions{WithPath: true}, f, &result{
		Lines:   []string{f.Path + "\ta\tb", f.Path + "\t", f.Path + "\tc"},
		Offsets: []int64{0, 4, 5},
	})
}

func TestRecordOverTheLimit(t *testing.T) {
	const limit = 1 << 20
	for _, format := range []string{"lines", "csv", "jsonl"} {
		f := save(t, "in", strings.Repeat("\"k\"\n", 50))
		must(t, os.Truncate(f.Path, 1<<40)) // a hole, which no test could read through
		f.Size, f.Modified = 1<<40, time.Time{}
		r, o := &result{}, ReadOptions{Format: format}
		sources, err := r.inspect(t, o, f)
		must(t, err)
		for start, place := range map[int64]string{0: ":51: ", 5 * limit: ":51: ", 1 << 39: ", at byte 549755813888: "} {
			err := r.reader(o, limit).Read(t.Context(), sources[0], start, f.Size, r.writer())
			wantError(t, err, f.Path+place)
			if size, ok := errors.AsType[*streams.SizeError](err); !ok || size.Limit != limit {
				t.Errorf("%s from %d: got %v, want a SizeError", format, start, err)
			}
		}
	}
}

func TestRecordAtTheLimit(t *testing.T) {
	for _, format := range []string{"lines", "csv"} {
		r, o := &result{}, ReadOptions{Format: format}
		sources, err := r.inspect(t, o, save(t, "in", "k\r\nabcde\r\nabcde"))
		must(t, err)
		for cut := range sources[0].Size {
			must(t, r.readCut(t, r.reader(o, 5), sources[0], cut))
			wantError(t, r.readCut(t, r.reader(o, 4), sources[0], cut), ":2: ", "limit of 4 B")
		}
	}
}

func TestChangedFile(t *testing.T) {
	for name, content := range map[string]string{"shrank": "a\n", "grew": "a\nb\nc\n", "rewritten": "c\nd\n"} {
		t.Run(name, func(t *testing.T) {
			f, r := save(t, "in", "a\nb\n"), &result{}
			sources, err := r.inspect(t, ReadOptions{}, f)
			must(t, err)
			whileReading := streams.NewWriter(100, func(*streams.Batch) error {
				saveAs(t, f.Path, content)
				return os.Chtimes(f.Path, time.Time{}, f.Modified.Add(time.Minute))
			})
			wantError(t, new(Reader).Read(t.Context(), sources[0], 0, f.Size, whileReading), f.Path, "has changed")
			wantError(t, new(Reader).Read(t.Context(), sources[0], 0, 1, r.writer()), f.Path, "has changed")
		})
	}
}

func TestErrorsOfOthersComeBackUnchanged(t *testing.T) {
	halting := func() *streams.Writer {
		return streams.NewWriter(100, func(*streams.Batch) error { return streams.ErrHalt })
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for format, content := range map[string]string{
		"lines": "a\n", "csv": "k\na\n", "jsonl": "1\n", "records": write(t, WriteOptions{Format: "records"}, true, "a"),
	} {
		reader := &Reader{Options: ReadOptions{Format: format}}
		sources, err := new(result).inspect(t, reader.Options, save(t, "in", content))
		must(t, err)
		src := sources[0]
		equal(t, fmt.Sprint(reader.Read(t.Context(), src, 0, src.Size, halting())), streams.ErrHalt.Error())
		equal(t, fmt.Sprint(reader.Read(cancelled, src, 0, src.Size, halting())), context.Canceled.Error())
	}
}

func fifo(t *testing.T) files.File {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, unix.Mkfifo(path, 0o600))
	return files.File{Path: path, Pipe: true}
}

// pipe returns a FIFO that gives content to the first who opens it.
func pipe(t *testing.T, content string) files.File {
	f := fifo(t)
	go func() { _ = os.WriteFile(f.Path, []byte(content), 0o600) }() // the reader's result shows a failure
	return f
}

func TestPipeGivesLinesAsTheyCome(t *testing.T) {
	for _, o := range []ReadOptions{{}, {Format: "jsonl", Columns: []string{"k"}}} {
		f, got, done := fifo(t), make(chan int), make(chan error)
		sources, err := new(result).inspect(t, o, f)
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		go func() {
			out := streams.NewWriter(100, func(b *streams.Batch) error { got <- b.Len(); return nil })
			done <- (&Reader{Options: o}).Read(ctx, sources[0], 0, 0, out)
		}()
		w, err := os.OpenFile(f.Path, os.O_WRONLY, 0)
		must(t, err)
		for range 3 {
			_, err := w.WriteString("{\"k\":1}\n")
			must(t, err)
			select {
			case n := <-got:
				equal(t, n, 1)
			case err := <-done:
				t.Fatalf("the line was held back: %v", err)
			}
		}
		cancel()
		wantError(t, <-done, context.Canceled.Error())
		must(t, w.Close())
	}
}

func TestInspectNamesTheFirstFaultAndLimitsWarnings(t *testing.T) {
	dir := t.TempDir()
	var list []files.File
	for i := range 60 {
		list = append(list, saveAs(t, fmt.Sprintf("%s/%d.gz", dir, i), ""))
	}
	r := mustRead(t, ReadOptions{}, list...)
	equal(t, len(r.warnings), maxWarnings+1)
	onlyOne(t, r.warnings[:1], "/0.gz: the file is empty")
	onlyOne(t, r.warnings[maxWarnings:], "50 more")
	must(t, errors.Join(os.Remove(list[41].Path), os.Remove(list[40].Path)))
	_, err := read(t, ReadOptions{}, list...)
	wantError(t, err, list[40].Path, "no such file")
}
