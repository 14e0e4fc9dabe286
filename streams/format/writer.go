package format

import (
	"fmt"
	"io"

	"github.com/watershed-hpc/watershed/streams"
)

// A Writer writes batches in one format.
type Writer struct{ w io.Writer }

// NewWriter starts a file, or a piece of one, on w.
func NewWriter(w io.Writer, o WriteOptions, header bool) (*Writer, error) {
	if o.Extension() != "" {
		return nil, fmt.Errorf("%s files cannot be written yet", o.Extension())
	}
	return &Writer{w}, nil
}

// Write writes the records of b.
func (w *Writer) Write(b *streams.Batch) error {
	_, err := w.w.Write(b.Text())
	return err
}

// Close writes what is still held. It does not close the underlying writer.
func (w *Writer) Close() error { return nil }
