package format

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/watershed-hpc/watershed/streams"
	"github.com/watershed-hpc/watershed/streams/files"
)

// A Source is a file with all that [Inspect] found out about it.
type Source struct {
	files.File
	Number int  // the File of its records' origins; the caller sets it
	Whole  bool // it cannot be cut into splits
}

// Inspect returns one Source for each file.
func Inspect(_ context.Context, list []files.File, o ReadOptions, _ func(string)) ([]Source, error) {
	if o.format() != formatLines {
		return nil, fmt.Errorf("format %s cannot be read yet", o.Format)
	}
	sources := make([]Source, len(list))
	for i, f := range list {
		sources[i] = Source{File: f, Whole: f.Pipe}
	}
	return sources, nil
}

// A Reader reads splits, one at a time, and keeps its buffers between them.
type Reader struct {
	Options   ReadOptions
	MaxRecord int
	Bad       func(at streams.Origin, raw []byte, cause error) error
	Warn      func(string)

	text  []byte
	batch streams.Batch
}

// Read emits every record that starts in the bytes [start, end) of src.
func (r *Reader) Read(ctx context.Context, src Source, start, end int64, out *streams.Writer) error {
	at := max(start-1, 0)
	f, err := files.Open(src.Path, at)
	if err != nil {
		return err
	}
	defer f.Close()
	in := bufio.NewReader(f)
	var line []byte
	if start > 0 {
		line, err = in.ReadBytes('\n')
		at += int64(len(line))
	}
	for err == nil && (at < end || src.Pipe) {
		for r.text = r.text[:0]; err == nil && len(r.text) < 256<<10 && (at+int64(len(r.text)) < end || src.Pipe); {
			line, err = in.ReadBytes('\n')
			r.text = append(r.text, line...)
		}
		r.batch.SetText(r.text, streams.Origin{File: src.Number, Offset: at})
		at += int64(len(r.text))
		if err := out.Send(&r.batch); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	if err != nil && err != io.EOF {
		return err
	}
	return out.Flush()
}

// LineNumbers returns the line, from 1, of each of the ascending offsets.
func LineNumbers(ctx context.Context, src Source, _ ReadOptions, offsets []int64) ([]int64, error) {
	f, err := files.Open(src.Path, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	in := bufio.NewReader(f)
	var lines []int64
	at, line := int64(0), int64(1)
	for _, offset := range offsets {
		for ; at < offset && ctx.Err() == nil; at++ {
			c, err := in.ReadByte()
			if err != nil {
				return nil, err
			}
			if c == '\n' {
				line++
			}
		}
		lines = append(lines, line)
	}
	return lines, ctx.Err()
}
